/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a lock and three counters in one remote word. See cragdv_post_masked_atomic(3). */
#include <inttypes.h>

#include "loopback.h"

#define LOCK (1ull << 63)

static struct {
	uint64_t word;
	uint64_t before;
} memory = {.word = 0x00000001ffff0007};

static void
perform(struct ibv_qp *qp, const struct ibv_mr *mr, const char *what,
	struct cragdv_masked_atomic wr)
{
	wr.remote_addr = (uintptr_t)&memory.word;
	wr.rkey = mr->rkey;
	wr.result = (struct ibv_sge){(uintptr_t)&memory.before, 8, mr->lkey};
	CHECK(!cragdv_post_masked_atomic(qp, &wr));
	expect(qp, IBV_WC_SUCCESS);
	printf("%s: %016" PRIx64 " -> %016" PRIx64 "\n", what, memory.before, memory.word);
}

int
main(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_crag());

	CHECK(pd);

	struct ibv_qp *client = create_qp(pd, IBV_QPT_RC), *server = create_qp(pd, IBV_QPT_RC);
	struct ibv_mr *mr = ibv_reg_mr(pd, &memory, sizeof(memory),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	struct cragdv_masked_atomic lock = {
		.opcode = CRAGDV_MASKED_CMP_AND_SWP,
		.cmp_swp = {.compare = 0, .compare_mask = LOCK, .swap = LOCK, .swap_mask = LOCK},
	};
	struct cragdv_masked_atomic count = {
		.opcode = CRAGDV_MASKED_FETCH_AND_ADD,
		.fetch_add = {.add = 0x0000000100010001, .field_tops = 0x0000800080008000},
	};

	CHECK(mr);
	/* A connection made through librdmacm needs neither call. */
	CHECK(!cragdv_enable_qp(client, CRAGDV_CAP_MASKED_ATOMICS));
	CHECK(!cragdv_enable_qp(server, CRAGDV_CAP_MASKED_ATOMICS));
	connect_qp(client, server);
	connect_qp(server, client);
	perform(client, mr, "lock", lock);
	perform(client, mr, "count", count);
	perform(client, mr, "lock again", lock);
	return 0;
}
