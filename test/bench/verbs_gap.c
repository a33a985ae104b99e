/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-gap COUNT FOLDER sender|target: connects that many RC QPs between two hosts, which meet in
 * the folder. The sender writes 64 B on each in turn until SIGUSR1, for a minute at most, and
 * checks that every WRITE completes once. It prints the longest time between two completions, in
 * ms.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/verbs.h"

#define MESSAGE 64
#define WINDOW 64
#define DEPTH 16
#define ACK_TIMEOUT 14
#define LONGEST_SECONDS 60

#define must(step) ((step) ? (void)0 : err(EXIT_FAILURE, "%s", #step))

struct side {
	union ibv_gid gid;
	uint64_t address;
	uint32_t rkey;
	uint32_t qpns[];
};

static size_t count;
static struct ibv_qp **qps;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct side *peer;
static volatile sig_atomic_t finished;

static void
finish(int number)
{
	finished = number;
}

static void
publish(const char *name, const void *bytes, size_t size)
{
	FILE *file = fopen("draft", "wx");

	/* The other side has the draft for a moment. */
	for (; !file; usleep(1000))
		file = fopen("draft", "wx");
	must(fwrite(bytes, 1, size, file) == size && !fclose(file) && !rename("draft", name));
}

static void
fetch(const char *name, void *bytes, size_t size)
{
	FILE *file;

	while (!(file = fopen(name, "r")))
		usleep(1000);
	must(fread(bytes, 1, size, file) == size && !fclose(file));
}

static void
connect_all(struct ibv_pd *pd, bool sends)
{
	size_t size = sizeof(*peer) + count * sizeof(*peer->qpns);

	must((peer = calloc(1, size)) && !ibv_query_gid(pd->context, PORT, 0, &peer->gid));
	peer->address = (uintptr_t)mr->addr;
	peer->rkey = mr->rkey;
	for (size_t i = 0; i < count; i++) {
		struct ibv_qp_init_attr init = {.send_cq = cq,
						.recv_cq = cq,
						.cap = {DEPTH, 1, 1, 1, 0},
						.qp_type = IBV_QPT_RC};

		must(qps[i] = ibv_create_qp(pd, &init));
		peer->qpns[i] = qps[i]->qp_num;
	}
	publish(sends ? "sender" : "target", peer, size);
	fetch(sends ? "target" : "sender", peer, size);
	for (size_t i = 0; i < count; i++) {
		struct ibv_qp_attr attr = qp_attributes(0, peer->gid, peer->qpns[i]);

		attr.timeout = ACK_TIMEOUT;
		must(!qp_raise(qps[i], attr, IBV_QPS_RTS));
	}
}

static void
post_write(size_t i)
{
	struct ibv_sge piece = {(uintptr_t)mr->addr, MESSAGE, mr->lkey};
	struct ibv_send_wr *bad, wr = {.wr_id = i,
				       .opcode = IBV_WR_RDMA_WRITE,
				       .send_flags = IBV_SEND_SIGNALED,
				       .sg_list = &piece,
				       .num_sge = 1};

	request_aim(&wr, peer->address, peer->rkey);
	must(!ibv_post_send(qps[i], &wr, &bad));
}

/* The first pass over the QPs is not timed. */
static double
longest_gap(void)
{
	bool *busy = calloc(count, sizeof(*busy));
	double last = 0, longest = 0;
	size_t next = 0, in_flight = 0, done = 0;
	struct ibv_wc wc;

	must(busy);
	while (!finished || in_flight) {
		for (; !finished && in_flight < WINDOW && in_flight < count;
		     next = (next + 1) % count) {
			if (!busy[next]) {
				post_write(next);
				busy[next] = true;
				in_flight++;
			}
		}
		if (ibv_poll_cq(cq, 1, &wc) != 1)
			continue;
		if (wc.status || !busy[wc.wr_id])
			errx(EXIT_FAILURE, "a WRITE failed or completed twice: %s",
			     ibv_wc_status_str(wc.status));
		busy[wc.wr_id] = false;
		in_flight--;

		double now = seconds_now();

		if (++done == count)
			warnx("under way");
		if (done > count + 1 && now - last > longest)
			longest = now - last;
		last = now;
	}
	free(busy);
	return longest;
}

int
main(int argc, char **argv)
{
	static uint8_t bytes[MESSAGE];
	struct ibv_pd *pd;

	if (argc != 4 || !(count = strtoul(argv[1], NULL, 10)))
		errx(EXIT_FAILURE, "usage: verbs-gap COUNT FOLDER sender|target");

	struct ibv_context *context = device_open(NULL);
	bool sends = !strcmp(argv[3], "sender");

	alarm(2 * LONGEST_SECONDS);
	must(context && !chdir(argv[2]) && (pd = ibv_alloc_pd(context)));
	must((cq = ibv_create_cq(context, WINDOW, NULL, NULL, 0)) &&
	     (qps = calloc(count, sizeof(struct ibv_qp *))));
	must(mr = ibv_reg_mr(pd, bytes, sizeof(bytes), ACCESS_ALL));
	connect_all(pd, sends);
	if (!sends) {
		publish("ready", bytes, 0);
		pause();
	}
	fetch("ready", bytes, 0);
	alarm(LONGEST_SECONDS);
	signal(SIGUSR1, finish);
	printf("%g\n", longest_gap() * 1e3);
	return EXIT_SUCCESS;
}
