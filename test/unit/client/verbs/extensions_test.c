/* SPDX-License-Identifier: BSD-3-Clause */
/* How <infiniband/cragdv.h> treats structures of other releases, and what is no datagram. */
#include <arpa/inet.h>
#include <errno.h>

#include <infiniband/cragdv.h>

#include "fixture.h"

SUITE(extensions);

static uint8_t header[40] = {[20] = 0x45, [32] = 192, 0, 2, 9, 192, 0, 2, 1};

Test(extensions, a_newer_program_gets_zeros_for_what_the_library_does_not_know)
{
	struct {
		struct cragdv_device_attr attr;
		uint64_t later;
	} newer = {{.comp_mask = ~0ull}, ~0ull};

	cr_assert(cragdv_is_supported(f.context->device));
	cr_assert_eq(cragdv_query_device(f.context, &newer.attr, sizeof(newer)), 0);
	cr_assert(newer.attr.capabilities & CRAGDV_CAP_QUERY_DATAGRAM);
	cr_assert_eq(newer.attr.comp_mask | newer.later, 0);
	cr_assert_eq(cragdv_query_device(f.context, &newer.attr, 8), EINVAL);
}

Test(extensions, the_gid_index_is_looked_up_only_on_request)
{
	struct cragdv_datagram seen = {0};

	cr_assert_eq(cragdv_query_datagram(f.context, NULL, header, &seen, sizeof(seen)), 0);
	cr_assert_eq(seen.network, CRAGDV_NETWORK_IPV4);
	cr_assert_eq(((struct sockaddr_in *)&seen.source)->sin_addr.s_addr, inet_addr("192.0.2.9"));
	cr_assert(!seen.comp_mask && seen.gid_index == CRAGDV_NO_GID_INDEX);

	seen.comp_mask = ~0ull;
	cr_assert_eq(cragdv_query_datagram(f.context, NULL, header, &seen, sizeof(seen)), 0);
	cr_assert_eq(seen.comp_mask, CRAGDV_DATAGRAM_GID_INDEX);
	cr_assert_eq(seen.gid_index, FAKE_GID_INDEX);
}

Test(extensions, an_address_that_has_gone_has_no_index)
{
	struct cragdv_datagram seen = {.comp_mask = CRAGDV_DATAGRAM_GID_INDEX};

	header[39] = 2;
	cr_assert_eq(cragdv_query_datagram(f.context, NULL, header, &seen, sizeof(seen)), 0);
	cr_assert_eq(seen.gid_index, CRAGDV_NO_GID_INDEX);
}

Test(extensions, what_is_no_datagram_is_refused)
{
	struct cragdv_datagram seen = {0};

	cr_assert_eq(
		cragdv_query_datagram(f.context, &(struct ibv_wc){0}, header, &seen, sizeof(seen)),
		EINVAL);
	header[20] = 0;
	cr_assert_eq(cragdv_query_datagram(f.context, NULL, header, &seen, sizeof(seen)), EINVAL);
}
