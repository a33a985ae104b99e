/* SPDX-License-Identifier: BSD-3-Clause */
/* A WRITE between buffers that the engine maps. See cragdv_alloc(3). */
#include "loopback.h"

#define HALF (1 << 20)

int
main(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_crag());
	char *memory = cragdv_alloc(2 * HALF, 0);

	CHECK(pd && memory);

	struct ibv_qp *client = create_qp(pd, IBV_QPT_RC), *server = create_qp(pd, IBV_QPT_RC);
	struct ibv_mr *mr =
		ibv_reg_mr(pd, memory, 2 * HALF, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	CHECK(mr);
	connect_qp(client, server);
	connect_qp(server, client);
	memset(memory, 'x', HALF);
	post_send(client, (struct ibv_send_wr){
				  .opcode = IBV_WR_RDMA_WRITE,
				  .sg_list = &(struct ibv_sge){(uintptr_t)memory, HALF, mr->lkey},
				  .num_sge = 1,
				  .wr.rdma = {(uintptr_t)memory + HALF, mr->rkey},
			  });
	expect(client, IBV_WC_SUCCESS);
	printf("the halves are %s\n", memcmp(memory, memory + HALF, HALF) ? "different" : "equal");
	CHECK(!ibv_dereg_mr(mr));
	return cragdv_free(memory);
}
