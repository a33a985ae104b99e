/* SPDX-License-Identifier: BSD-3-Clause */
/* One I/O into scattered buffers, under a key that ends with it. See cragdv_post_fast_reg(3). */
#include "loopback.h"

static struct {
	char buffers[2][64]; /* the client's */
	char block[16];	     /* the server's */
} memory = {.block = "one block"};

int
main(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_crag());

	CHECK(pd);

	struct ibv_qp *client = create_qp(pd, IBV_QPT_RC), *server = create_qp(pd, IBV_QPT_RC);
	struct ibv_mr *mr = ibv_reg_mr(pd, &memory, sizeof(memory),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	struct ibv_mw *key = cragdv_alloc_fast_key(pd, 2);

	CHECK(mr && key);
	connect_qp(client, server);
	connect_qp(server, client);

	/* The client opens two pieces to the server, and would now send it key->rkey. */
	struct ibv_sge pieces[] = {{(uintptr_t)memory.buffers[0], 4, mr->lkey},
				   {(uintptr_t)memory.buffers[1], 5, mr->lkey}};
	struct cragdv_fast_reg reg = {
		.key = key, .pieces = pieces, .num_pieces = 2, .access = IBV_ACCESS_REMOTE_WRITE};

	CHECK(!cragdv_post_fast_reg(client, &reg));
	expect(client, IBV_WC_SUCCESS);
	post_recv(client, (struct ibv_recv_wr){0});

	/* The server writes one range, and its reply takes the key away. */
	struct ibv_sge block = {(uintptr_t)memory.block, 9, mr->lkey};
	struct ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE,
				    .sg_list = &block,
				    .num_sge = 1,
				    .wr.rdma = {.remote_addr = reg.iova, .rkey = key->rkey}};

	post_send(server, write);
	post_send(server, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_INV,
					       .invalidate_rkey = key->rkey});
	expect(server, IBV_WC_SUCCESS);
	expect(server, IBV_WC_SUCCESS);
	CHECK(expect(client, IBV_WC_SUCCESS).invalidated_rkey == key->rkey);
	printf("received '%s' and '%s'\n", memory.buffers[0], memory.buffers[1]);

	post_send(server, write);
	printf("afterwards: %s\n", ibv_wc_status_str(expect(server, IBV_WC_REM_ACCESS_ERR).status));
	return ibv_dealloc_mw(key);
}
