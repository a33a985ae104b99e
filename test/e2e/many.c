/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-many COUNT DEPTH STEP...: takes that many RC QPs of one device through the steps, and
 * prints each step's name when it is done.
 *
 *   connect   creates them, and connects them in pairs
 *   write     each writes its number to its peer, and all are checked
 *   trickle   the same one at a time, after pauses in which an engine may just be falling asleep
 *   flush     leaves a flushed receive of each in the CQ
 *   destroy   from both ends towards the middle; the CQ must then be empty
 *   wait      for a line of input
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/verbs.h"

#define WINDOW 256
#define LONGEST_PAUSE_US 600

static uint32_t count, depth;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct ibv_qp **qps;
static struct {
	uint32_t own, peers;
} * numbers;

static void
must(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "cannot %s: %s", what, strerror(error));
}

static void *
made(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot make %s", what);
	return object;
}

static void
connect_all(void)
{
	union ibv_gid gid;

	must(ibv_query_gid(pd->context, PORT, 0, &gid) ? errno : 0, "read a GID");
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_qp_init_attr init = {.send_cq = cq,
						.recv_cq = cq,
						.cap = {depth, 1, 1, 1, 0},
						.qp_type = IBV_QPT_RC};

		qps[i] = made(ibv_create_qp(pd, &init), "a QP");
		numbers[i].own = qps[i]->qp_num;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_qp_attr attr = qp_attributes(0, gid, numbers[i ^ 1].own);

		attr.max_dest_rd_atomic = 1;
		must(qp_raise(qps[i], attr, IBV_QPS_RTS), "connect a QP");
	}
}

static void
post_write(uint32_t i)
{
	struct ibv_sge piece = {(uintptr_t)&numbers[i].own, sizeof(numbers->own), mr->lkey};
	struct ibv_send_wr *bad, wr = {.wr_id = i,
				       .sg_list = &piece,
				       .num_sge = 1,
				       .opcode = IBV_WR_RDMA_WRITE,
				       .send_flags = IBV_SEND_SIGNALED};

	numbers[i ^ 1].peers = 0;
	request_aim(&wr, (uintptr_t)&numbers[i ^ 1].peers, mr->rkey);
	must(ibv_post_send(qps[i], &wr, &bad), "post a WRITE");
}

static void
await_write(void)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1)
		;
	if (wc.status)
		errx(EXIT_FAILURE, "a WRITE failed: %s", ibv_wc_status_str(wc.status));
	if (wc.qp_num != numbers[wc.wr_id].own || numbers[wc.wr_id ^ 1].peers != wc.qp_num)
		errx(EXIT_FAILURE, "the WRITE of QP %u went astray", wc.qp_num);
}

static void
write_all(void)
{
	for (uint32_t i = 0; i < count + WINDOW; i++) {
		if (i >= WINDOW)
			await_write();
		if (i < count)
			post_write(i);
	}
}

static void
trickle(void)
{
	for (uint32_t pause = 0; pause < LONGEST_PAUSE_US; pause++) {
		usleep(pause);
		post_write(pause % count);
		await_write();
	}
}

static void
flush_all(void)
{
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_recv_wr *bad, wr = {.wr_id = i};

		must(ibv_post_recv(qps[i], &wr, &bad), "post a receive");
		must(ibv_modify_qp(qps[i], &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR},
				   IBV_QP_STATE),
		     "flush a QP");
	}
}

static void
destroy_all(void)
{
	struct ibv_wc wc;

	for (uint32_t i = 0; i < count; i++)
		must(ibv_destroy_qp(qps[i % 2 ? count - 1 - i / 2 : i / 2]), "destroy a QP");
	if (ibv_poll_cq(cq, 1, &wc))
		errx(EXIT_FAILURE, "a completion has outlived QP %u", wc.qp_num);
}

static void
await_line(void)
{
	for (int c; (c = getchar()) != '\n' && c != EOF;)
		;
}

static void
take_step(const char *name)
{
	static const struct {
		const char *name;
		void (*take)(void);
	} steps[] = {{"connect", connect_all}, {"write", write_all},	 {"trickle", trickle},
		     {"flush", flush_all},     {"destroy", destroy_all}, {"wait", await_line}};

	for (size_t i = 0; i < COUNT(steps); i++) {
		if (!strcmp(name, steps[i].name)) {
			steps[i].take();
			printf("%s: done\n", name);
			return;
		}
	}
	errx(EXIT_FAILURE, "there is no step \"%s\"", name);
}

int
main(int argc, char **argv)
{
	struct ibv_device_attr device;

	if (argc < 4 || !(count = strtoul(argv[1], NULL, 10)) || count % 2)
		errx(EXIT_FAILURE, "usage: verbs-many EVEN-COUNT DEPTH STEP...");
	depth = strtoul(argv[2], NULL, 10);
	setlinebuf(stdout);

	struct ibv_context *context = made(device_open(NULL), "a context");

	must(ibv_query_device(context, &device), "query the device");
	if (count > (uint32_t)device.max_qp)
		errx(EXIT_FAILURE, "the device advertises only %d QPs", device.max_qp);
	pd = made(ibv_alloc_pd(context), "a PD");
	cq = made(ibv_create_cq(context, (int)count, NULL, NULL, 0), "a CQ");
	qps = made(calloc(count, sizeof(struct ibv_qp *)), "a list");
	numbers = made(calloc(count, sizeof(*numbers)), "a buffer");
	mr = made(ibv_reg_mr(pd, numbers, count * sizeof(*numbers), ACCESS_ALL), "a region");
	for (int i = 3; i < argc; i++)
		take_step(argv[i]);
	return EXIT_SUCCESS;
}
