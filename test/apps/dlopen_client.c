/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Links no RDMA library, and finds its verbs by name and version as NCCL does. Two of these swap
 * addresses over their standard streams. Each then writes to the other, and spins on its memory.
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/pattern.h"

#define SIZE (1 << 20)
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define VERB(name) ((__typeof__(&(name)))need(dlvsym(library, #name, "IBVERBS_1.1"), #name))

struct address {
	union ibv_gid gid;
	uint64_t buffer;
	uint32_t rkey;
	uint32_t qpn;
};

static void *library;
static struct {
	uint8_t out[SIZE];
	uint8_t in[SIZE];
} memory;

static void *
need(void *result, const char *what)
{
	if (!result)
		err(EXIT_FAILURE, "%s failed", what);
	return result;
}

static void
swap(const void *own, void *peers, ssize_t size)
{
	if (write(STDOUT_FILENO, own, size) != size || read(STDIN_FILENO, peers, size) != size)
		errx(EXIT_FAILURE, "the peer has gone");
}

static void
wait_for_peer(void)
{
	char byte = 0;

	swap(&byte, &byte, 1);
}

static void
connect_to(struct ibv_qp *qp, const struct address *peer)
{
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = ACCESS,
		.ah_attr = {.is_global = 1, .port_num = 1, .grh = {peer->gid, .hop_limit = 255}},
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = peer->qpn,
		.timeout = 18,
		.retry_cnt = 7,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (VERB(ibv_modify_qp)(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]))
			err(EXIT_FAILURE, "cannot take the QP to state %d", attr.qp_state);
}

static void
write_to(struct ibv_qp *qp, uint32_t lkey, const struct address *peer)
{
	struct ibv_sge sge = {(uintptr_t)memory.out, SIZE, lkey};
	struct ibv_send_wr *bad, wr = {.sg_list = &sge,
				       .num_sge = 1,
				       .opcode = IBV_WR_RDMA_WRITE,
				       .send_flags = IBV_SEND_SIGNALED,
				       .wr.rdma = {peer->buffer, peer->rkey}};
	struct ibv_wc wc;
	int polled;

	if (ibv_post_send(qp, &wr, &bad))
		errx(EXIT_FAILURE, "cannot post the WRITE");
	while (!(polled = ibv_poll_cq(qp->send_cq, 1, &wc)))
		;
	if (polled < 0 || wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the WRITE failed");
}

int
main(void)
{
	library = need(dlopen("libibverbs.so", RTLD_NOW), "dlopen");

	struct ibv_device **devices = need(VERB(ibv_get_device_list)(NULL), "listing devices");
	struct ibv_context *context =
		need(VERB(ibv_open_device)(need(devices[0], "finding a device")), "opening it");
	struct ibv_pd *pd = need(VERB(ibv_alloc_pd)(context), "making a PD");
	struct ibv_cq *cq = need(VERB(ibv_create_cq)(context, 1, NULL, NULL, 0), "making a CQ");
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
	struct ibv_qp *qp = need(VERB(ibv_create_qp)(pd, &init), "making a QP");
	__typeof__(&ibv_reg_mr_iova2) reg_mr =
		need(dlvsym(library, "ibv_reg_mr_iova2", "IBVERBS_1.8"), "ibv_reg_mr_iova2");
	struct ibv_mr *mr = need(reg_mr(pd, &memory, sizeof(memory), (uintptr_t)&memory,
					ACCESS | IBV_ACCESS_RELAXED_ORDERING),
				 "registering");
	struct address peer,
		own = {.buffer = (uintptr_t)memory.in, .rkey = mr->rkey, .qpn = qp->qp_num};

	if (VERB(ibv_query_gid)(context, 1, 0, &own.gid))
		err(EXIT_FAILURE, "cannot read GID 0");
	swap(&own, &peer, sizeof(own));
	pattern_fill(memory.out, SIZE - 1, own.gid.raw[15], 0);
	memory.out[SIZE - 1] = 1;
	connect_to(qp, &peer);
	wait_for_peer();

	write_to(qp, mr->lkey, &peer);
	while (!__atomic_load_n(&memory.in[SIZE - 1], __ATOMIC_ACQUIRE))
		sched_yield();
	if (pattern_mismatch(memory.in, SIZE - 1, peer.gid.raw[15], 0) != SIZE - 1)
		errx(EXIT_FAILURE, "the peer's bytes are wrong");
	wait_for_peer();
	warnx("all correct on %s", VERB(ibv_get_device_name)(devices[0]));
	return EXIT_SUCCESS;
}
