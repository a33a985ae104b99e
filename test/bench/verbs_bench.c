/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-bench MEASURE COUNT: a plain verbs program, so it runs on any build. It prints one number.
 *
 *   heap COUNT     median µs to register and deregister 4 KiB of heap, of that many times
 *   cqs COUNT      median µs to deregister a receive buffer, beside that many CQs with a QP each
 *   memfds COUNT   median µs to register a memfd, of that many that stay open
 *   write COUNT    Gb/s of 64 KiB WRITEs between heap buffers, over that many QPs, for a second
 *   crowd COUNT    the same traffic for a minute, to measure beside; says when it is under way
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/pattern.h"
#include "support/verbs.h"

#define PAGE 4096
#define SAMPLES 200
#define MESSAGE 65536
#define DEPTH 16
#define PATTERN 1
/* 4 s, since a QP among a thousand waits long for its turn. */
#define ACK_TIMEOUT 20

#define must(step) ((step) ? (void)0 : err(EXIT_FAILURE, "%s", #step))

static struct ibv_pd *pd;
static double *times;

static int
by_value(const void *one, const void *other)
{
	double difference = *(const double *)one - *(const double *)other;

	return (difference > 0) - (difference < 0);
}

static double
median_usec(size_t count)
{
	qsort(times, count, sizeof(*times), by_value);
	return times[count / 2] * 1e6;
}

static struct ibv_mr *
new_region(void *bytes, size_t size, unsigned access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, bytes, size, access);

	must(mr);
	return mr;
}

static struct ibv_cq *
new_cq(size_t entries)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, (int)entries, NULL, NULL, 0);

	must(cq);
	return cq;
}

static struct ibv_qp *
new_qp(struct ibv_cq *cq, uint32_t depth)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = {depth, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);

	must(qp);
	return qp;
}

static double
time_heap(size_t count)
{
	void *bytes = calloc(1, PAGE);

	for (size_t i = 0; i < count; i++) {
		times[i] = -seconds_now();
		must(!ibv_dereg_mr(new_region(bytes, PAGE, ACCESS_ALL)));
		times[i] += seconds_now();
	}
	free(bytes);
	return median_usec(count);
}

static double
time_beside_cqs(size_t count)
{
	static uint8_t bytes[PAGE];

	for (size_t i = 0; i < count; i++)
		new_qp(new_cq(2), 1);
	for (size_t i = 0; i < SAMPLES; i++) {
		struct ibv_mr *mr = new_region(bytes, PAGE, IBV_ACCESS_LOCAL_WRITE);

		times[i] = -seconds_now();
		must(!ibv_dereg_mr(mr));
		times[i] += seconds_now();
	}
	return median_usec(SAMPLES);
}

static double
time_memfds(size_t count)
{
	struct rlimit files;

	must(!getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	must(!setrlimit(RLIMIT_NOFILE, &files));
	for (size_t i = 0; i < count; i++) {
		int fd = memfd_create("verbs-bench", 0);

		must(fd >= 0 && !ftruncate(fd, PAGE));

		void *bytes = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		times[i] = -seconds_now();
		new_region(bytes, PAGE, ACCESS_ALL);
		times[i] += seconds_now();
	}
	return median_usec(count);
}

static struct ibv_qp *
new_looped_qp(struct ibv_cq *cq)
{
	struct ibv_qp *qp = new_qp(cq, DEPTH);
	struct ibv_port_attr port;
	union ibv_gid gid;

	must(!ibv_query_gid(pd->context, PORT, 0, &gid) &&
	     !ibv_query_port(pd->context, PORT, &port));

	struct ibv_qp_attr attr = qp_attributes(0, gid, qp->qp_num);

	attr.path_mtu = port.active_mtu;
	attr.timeout = ACK_TIMEOUT;
	must(!qp_raise(qp, attr, IBV_QPS_RTS));
	return qp;
}

/* From the region's first half to its second. */
static void
post_write(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	struct ibv_sge piece = {(uintptr_t)mr->addr, MESSAGE, mr->lkey};
	struct ibv_send_wr *bad, wr = {.wr_id = (uintptr_t)qp,
				       .opcode = IBV_WR_RDMA_WRITE,
				       .send_flags = IBV_SEND_SIGNALED,
				       .sg_list = &piece,
				       .num_sge = 1};

	request_aim(&wr, piece.addr + MESSAGE, mr->rkey);
	must(!ibv_post_send(qp, &wr, &bad));
}

/* It sleeps while it waits, so that two such programs compete only for the engine. */
static double
keep_writing(size_t qps, double seconds)
{
	struct ibv_mr *mr = new_region(calloc(2, MESSAGE), 2 * MESSAGE, ACCESS_ALL);
	struct ibv_cq *cq = new_cq(qps * DEPTH);
	struct ibv_qp **all = calloc(qps, sizeof(struct ibv_qp *));
	uint64_t messages = 0;
	double elapsed = 0;
	struct ibv_wc wc;

	must(all);
	pattern_fill(mr->addr, MESSAGE, PATTERN, 0);
	for (size_t i = 0; i < qps; i++)
		all[i] = new_looped_qp(cq);
	for (size_t i = 0; i < qps * DEPTH; i++)
		post_write(all[i % qps], mr);
	free(all);
	warnx("under way");
	for (double began = seconds_now(); elapsed < seconds; messages++) {
		while (ibv_poll_cq(cq, 1, &wc) != 1)
			usleep(20);
		if (wc.status)
			errx(EXIT_FAILURE, "a WRITE failed: %s", ibv_wc_status_str(wc.status));
		post_write((struct ibv_qp *)wc.wr_id, mr);
		elapsed = seconds_now() - began;
	}
	if (pattern_mismatch((uint8_t *)mr->addr + MESSAGE, MESSAGE, PATTERN, 0) != MESSAGE)
		errx(EXIT_FAILURE, "the WRITEs stored wrong bytes");
	return (double)messages * MESSAGE * 8 / elapsed / 1e9;
}

static double
write_briefly(size_t qps)
{
	return keep_writing(qps, 1);
}

static double
be_a_crowd(size_t qps)
{
	return keep_writing(qps, 60);
}

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		double (*take)(size_t count);
	} measures[] = {{"heap", time_heap},
			{"cqs", time_beside_cqs},
			{"memfds", time_memfds},
			{"write", write_briefly},
			{"crowd", be_a_crowd}};
	size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	for (size_t i = 0; count && i < COUNT(measures); i++) {
		if (strcmp(argv[1], measures[i].name) != 0)
			continue;

		struct ibv_context *context = device_open(NULL);

		must(context && (pd = ibv_alloc_pd(context)));
		must(times = calloc(count + SAMPLES, sizeof(*times)));
		printf("%g\n", measures[i].take(count));
		return EXIT_SUCCESS;
	}
	errx(EXIT_FAILURE, "usage: verbs-bench heap|cqs|memfds|write|crowd COUNT");
}
