/* SPDX-License-Identifier: BSD-3-Clause */
/* Two ends switch on the extensions that both have, and no others. */
#include "world.h"

TestSuite(extensions, .init = world_begin, .fini = world_end);

static uint32_t on_at_a, on_at_b;
static bool b_refuses;

static int
extend(struct crag_cm_host *calls, void *client, uint32_t qpn, uint32_t extensions)
{
	(void)client;
	cr_assert_eq(qpn, calls == &a.calls ? QPN_A : QPN_B);
	if (calls == &b.calls && b_refuses)
		return -ENOENT;
	*(calls == &a.calls ? &on_at_a : &on_at_b) = extensions;
	return 0;
}

/* Up to the moment at which a's program would move its QP to RTR. */
static void
expect_agreement(uint32_t of_a, uint32_t of_b, uint32_t agreed)
{
	a.calls.extensions = of_a;
	b.calls.extensions = of_b;
	a.calls.extend = b.calls.extend = extend;
	listen_on(&b, RDMA_PS_TCP, "0.0.0.0", PORT);
	dial(RDMA_PS_TCP, QPN_A);
	cr_assert_eq(crag_cm_accept(expect(&b, RDMA_CM_EVENT_CONNECT_REQUEST, 0),
				    &(struct crag_cm_param){.qpn = QPN_B}),
		     0);
	expect(&a, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	cr_assert(on_at_a == agreed && on_at_b == agreed);
	cr_assert_eq(last_mad(CRAG_MAD_REP).qkey, agreed ? 0xc4a60000 | agreed : 0);
}

Test(extensions, different_releases_agree_on_what_they_share)
{
	expect_agreement(3, 5, 1);
}

Test(extensions, a_peer_that_offers_none_is_told_of_none)
{
	expect_agreement(0, 1, 0);
}

Test(extensions, an_offer_that_is_ignored_switches_nothing_on)
{
	expect_agreement(1, 0, 0);
}

Test(extensions, a_qp_that_cannot_have_them_declines)
{
	b_refuses = true;
	expect_agreement(1, 1, 0);
}
