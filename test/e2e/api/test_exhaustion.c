/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits of the whole device. These tests must run one at a time, and with no other client. */
#include <fcntl.h>
#include <sys/resource.h>

#include "api/fixture.h"

/* No verb reports these two: doc/verbs.md does. */
#define MAX_XRC_DOMAINS 4096
#define MAX_CHANNELS 4096

SUITE(exhaustion);

/* The objects of the test before may still be on their way out, so a refusal is retried. */
#define EXHAUST(room, create, destroy)                                                             \
	do {                                                                                       \
		__typeof__(create) last = NULL;                                                    \
		for (int i = 0; i < (room); i++)                                                   \
			eventually((last = (create)));                                             \
		refused(create, ENOMEM);                                                           \
		succeeds(destroy(last));                                                           \
		made(create);                                                                      \
	} while (0)

Test(exhaustion, pds)
{
	EXHAUST(host.limits.max_pd - 1, ibv_alloc_pd(host.context), ibv_dealloc_pd);
}

Test(exhaustion, regions)
{
	static uint8_t byte;

	EXHAUST(host.limits.max_mr, ibv_reg_mr(host.pd, &byte, 1, 0), ibv_dereg_mr);
}

Test(exhaustion, windows)
{
	EXHAUST(host.limits.max_mw, ibv_alloc_mw(host.pd, IBV_MW_TYPE_2), ibv_dealloc_mw);
}

Test(exhaustion, cqs)
{
	EXHAUST(host.limits.max_cq, ibv_create_cq(host.context, 1, NULL, NULL, 0), ibv_destroy_cq);
}

Test(exhaustion, qps)
{
	struct ibv_cq *cq = new_cq(1);
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};

	EXHAUST(host.limits.max_qp, ibv_create_qp(host.pd, &init), ibv_destroy_qp);
}

Test(exhaustion, srqs)
{
	struct ibv_srq_init_attr init = {.attr = {.max_wr = 1, .max_sge = 1}};

	EXHAUST(host.limits.max_srq, ibv_create_srq(host.pd, &init), ibv_destroy_srq);
}

Test(exhaustion, address_handles)
{
	struct ibv_ah_attr attr = path_to(host.gid);

	EXHAUST(host.limits.max_ah, ibv_create_ah(host.pd, &attr), ibv_destroy_ah);
}

Test(exhaustion, xrc_domains)
{
	EXHAUST(MAX_XRC_DOMAINS, xrcd_open(host.context, -1, O_CREAT), ibv_close_xrcd);
}

Test(exhaustion, channels)
{
	struct rlimit files;

	succeeds(getrlimit(RLIMIT_NOFILE, &files));
	succeeds(setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}));
	EXHAUST(MAX_CHANNELS, ibv_create_comp_channel(host.context), ibv_destroy_comp_channel);
}
