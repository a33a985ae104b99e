/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-group join|send GID-INDEX GROUP
 *
 * Sends one datagram to a multicast group; or joins it, checks the first datagram that comes, and
 * stays a member until it is killed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/pattern.h"
#include "support/verbs.h"

#define MULTICAST_QPN 0xffffff
#define LENGTH 3000
#define PATTERN 1

static uint8_t bytes[GRH_SIZE + LENGTH];

static void
require(bool condition, const char *what)
{
	if (!condition)
		errx(EXIT_FAILURE, "cannot %s", what);
}

static struct ibv_wc
await_success(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1)
		usleep(1000);
	require(wc.status == IBV_WC_SUCCESS, "complete the request");
	return wc;
}

static void
send_to(struct ibv_qp *qp, struct ibv_sge piece, struct ibv_ah_attr path)
{
	struct ibv_send_wr *bad,
		wr = {
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
			.sg_list = &piece,
			.num_sge = 1,
			.wr.ud = {ibv_create_ah(qp->pd, &path), MULTICAST_QPN, QKEY},
		};

	piece.length = LENGTH;
	pattern_fill(bytes, LENGTH, PATTERN, 0);
	require(!ibv_post_send(qp, &wr, &bad), "post the send");
	await_success(qp->send_cq);
}

static void
join(struct ibv_qp *qp, struct ibv_sge piece, const union ibv_gid *group)
{
	struct ibv_recv_wr *bad, wr = {.sg_list = &piece, .num_sge = 1};

	require(!ibv_post_recv(qp, &wr, &bad) && !ibv_attach_mcast(qp, group, 0), "join");
	require(await_success(qp->recv_cq).byte_len == sizeof(bytes) &&
			pattern_mismatch(bytes + GRH_SIZE, LENGTH, PATTERN, 0) == LENGTH,
		"recognise the datagram");
	fputs("the datagram is right\n", stderr);
	pause();
}

int
main(int argc, char **argv)
{
	union ibv_gid group;

	if (argc != 4 || inet_pton(AF_INET6, argv[3], &group) != 1)
		errx(2, "usage: verbs-group join|send GID-INDEX GROUP");

	struct ibv_qp_attr attr = qp_attributes((int)strtol(argv[2], NULL, 10), group, 0);
	struct ibv_context *context = device_open(NULL);
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_mr *mr = pd ? ibv_reg_mr(pd, bytes, sizeof(bytes), ACCESS_ALL) : NULL;
	struct ibv_cq *cq = mr ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UD, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};
	struct ibv_qp *qp = cq ? ibv_create_qp(pd, &init) : NULL;

	require(qp && !qp_raise(qp, attr, IBV_QPS_RTS), "make a QP");

	struct ibv_sge piece = {(uintptr_t)bytes, sizeof(bytes), mr->lkey};

	if (strcmp(argv[1], "send") == 0)
		send_to(qp, piece, attr.ah_attr);
	else
		join(qp, piece, &group);
	return EXIT_SUCCESS;
}
