/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells where a datagram came from. See cragdv_query_datagram(3). */
#include <netdb.h>

#include "loopback.h"

static struct ibv_grh header;

int
main(void)
{
	struct ibv_context *context = open_crag();
	struct ibv_pd *pd = ibv_alloc_pd(context);

	CHECK(pd);

	struct ibv_qp *from = create_qp(pd, IBV_QPT_UD), *to = create_qp(pd, IBV_QPT_UD);
	struct ibv_mr *mr = ibv_reg_mr(pd, &header, sizeof(header), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_ah_attr path = path_to_self(context);
	struct ibv_ah *ah = ibv_create_ah(pd, &path);
	struct ibv_qp_attr rtr = {.qp_state = IBV_QPS_RTR}, rts = {.qp_state = IBV_QPS_RTS};

	CHECK(mr && ah);
	CHECK(!ibv_modify_qp(to, &rtr, IBV_QP_STATE) && !ibv_modify_qp(from, &rtr, IBV_QP_STATE));
	CHECK(!ibv_modify_qp(from, &rts, IBV_QP_STATE | IBV_QP_SQ_PSN));

	struct ibv_sge room = {(uintptr_t)&header, sizeof(header), mr->lkey};

	post_recv(to, (struct ibv_recv_wr){.sg_list = &room, .num_sge = 1});
	post_send(from,
		  (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, to->qp_num, QKEY}});

	struct ibv_wc wc = expect(to, IBV_WC_SUCCESS);
	struct cragdv_datagram datagram = {0};
	char name[NI_MAXHOST];

	CHECK(!cragdv_query_datagram(context, &wc, &header, &datagram, sizeof(datagram)));
	CHECK(!getnameinfo((struct sockaddr *)&datagram.source, sizeof(datagram.source), name,
			   sizeof(name), NULL, 0, NI_NUMERICHOST));
	printf("a datagram from %s\n", name);
	return 0;
}
