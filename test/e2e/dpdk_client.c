/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-dpdk EAL-OPTION...: a DPDK program that is also a client. It WRITEs from one block of its
 * EAL's memory to another, through a QP joined to itself, and checks the bytes.
 */
#include <err.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "support/pattern.h"
#include "support/verbs.h"

#define SIZE ((size_t)1 << 20)
#define PATTERN 7

static void *
must_have(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
}

int
main(int argc, char **argv)
{
	if (rte_eal_init(argc, argv) < 0)
		errx(1, "DPDK did not start");

	uint8_t *bytes = must_have(rte_zmalloc(NULL, 2 * SIZE, 0), "a buffer");
	struct ibv_context *context = must_have(device_open(NULL), "a context");
	struct ibv_pd *pd = must_have(ibv_alloc_pd(context), "a PD");
	struct ibv_mr *mr = must_have(ibv_reg_mr(pd, bytes, 2 * SIZE, ACCESS_ALL), "a region");
	struct ibv_cq *cq = must_have(ibv_create_cq(context, 1, NULL, NULL, 0), "a CQ");
	struct ibv_qp_init_attr init = {.send_cq = cq,
					.recv_cq = cq,
					.cap = {1, 1, 1, 1, 0},
					.qp_type = IBV_QPT_RC,
					.sq_sig_all = 1};
	struct ibv_qp *qp = must_have(ibv_create_qp(pd, &init), "a QP");
	struct ibv_sge piece = {(uintptr_t)bytes, SIZE, mr->lkey};
	struct ibv_send_wr wr = {.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE},
			   *bad;
	union ibv_gid gid;
	struct ibv_wc wc;
	int polled;

	pattern_fill(bytes, SIZE, PATTERN, 0);
	request_aim(&wr, (uintptr_t)bytes + SIZE, mr->rkey);
	if (ibv_query_gid(context, PORT, 0, &gid) ||
	    qp_raise(qp, qp_attributes(0, gid, qp->qp_num), IBV_QPS_RTS) ||
	    ibv_post_send(qp, &wr, &bad))
		errx(1, "cannot connect and post");
	while (!(polled = ibv_poll_cq(cq, 1, &wc)))
		;
	if (polled < 0 || wc.status || pattern_mismatch(bytes + SIZE, SIZE, PATTERN, 0) != SIZE)
		errx(1, "the WRITE failed, or stored wrong bytes");
	puts("the bytes are right");
	return ibv_close_device(context) || rte_eal_cleanup();
}
