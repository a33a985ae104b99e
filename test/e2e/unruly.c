/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * verbs-unruly DEED SEED PEER-ADDRESS: keeps RC traffic going with another of its kind, checks none
 * of it, and at SIGUSR1 misbehaves:
 *
 *   scribble  writes rubbish into its rings and doorbells
 *   unmap     unmaps its registered private memory, which is on-demand for an odd seed
 *   truncate  truncates the file under its registered shared memory
 *
 * It prints a card, and reads the other's from its input. It ends only when it is killed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/pattern.h"
#include "support/verbs.h"

#define QPS 4
#define DEPTH 8
#define SIZE (256 << 10)
/* Too long for the library to touch the bytes itself. */
#define SHORTEST 2048
#define LONGEST (32 << 10)
#define LINE 64
#define MAX_LINES 4096
#define SCRIBBLES 4000

struct card {
	unsigned long addr;
	unsigned int rkey, qpns[QPS];
};

static volatile sig_atomic_t told;
static uint64_t dice;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qps[QPS];
static struct card peer;
static unsigned long succeeded, failed;

static void
on_signal(int number)
{
	(void)number;
	told = true;
}

static void *
must_have(void *object, const char *what)
{
	if (!object || object == MAP_FAILED)
		err(1, "cannot make %s", what);
	return object;
}

static void
make_objects(int file, bool on_demand)
{
	struct ibv_context *context = must_have(device_open(NULL), "a context");
	struct ibv_pd *pd = must_have(ibv_alloc_pd(context), "a PD");
	void *bytes = must_have(mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
				     file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0),
				"a mapping");

	mr = must_have(
		ibv_reg_mr(pd, bytes, SIZE, ACCESS_ALL | (on_demand ? IBV_ACCESS_ON_DEMAND : 0)),
		"a region");
	cq = must_have(ibv_create_cq(context, 2 * QPS * DEPTH, NULL, NULL, 0), "a CQ");
	for (int i = 0; i < QPS; i++) {
		struct ibv_qp_init_attr init = {.send_cq = cq,
						.recv_cq = cq,
						.cap = {DEPTH, DEPTH, 1, 1, 0},
						.qp_type = IBV_QPT_RC,
						.sq_sig_all = 1};

		qps[i] = must_have(ibv_create_qp(pd, &init), "a QP");
	}
}

static void
meet(const char *address)
{
	union ibv_gid gid = {.raw = {[10] = 0xff, 0xff}};
	char line[256], *next = line;

	printf("card %lu %u", (unsigned long)mr->addr, mr->rkey);
	for (int i = 0; i < QPS; i++)
		printf(" %u", qps[i]->qp_num);
	putchar('\n');
	if (inet_pton(AF_INET, address, gid.raw + 12) != 1 || !fgets(line, sizeof(line), stdin))
		errx(2, "give the peer's IPv4 address, and its card as input");
	peer.addr = strtoul(next, &next, 10);
	peer.rkey = strtoul(next, &next, 10);
	for (int i = 0; i < QPS; i++)
		if (qp_raise(qps[i], qp_attributes(0, gid, strtoul(next, &next, 10)), IBV_QPS_RTS))
			errx(1, "cannot connect");
}

static struct ibv_sge
piece(uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)mr->addr + random_below(&dice, SIZE - length), length,
				mr->lkey};
}

/* A full queue refuses, which is as good as counting. */
static void
post(void)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						     IBV_WR_RDMA_READ};
	struct ibv_qp *qp = qps[random_below(&dice, QPS)];
	struct ibv_sge room = piece(LONGEST);
	struct ibv_sge data = piece(SHORTEST + random_below(&dice, LONGEST - SHORTEST));
	struct ibv_recv_wr receive = {.sg_list = &room, .num_sge = 1}, *bad_receive;
	struct ibv_send_wr send = {.sg_list = &data, .num_sge = 1}, *bad_send;

	send.opcode = opcodes[random_below(&dice, COUNT(opcodes))];
	request_aim(&send, peer.addr + random_below(&dice, SIZE - LONGEST), peer.rkey);
	ibv_post_recv(qp, &receive, &bad_receive);
	ibv_post_send(qp, &send, &bad_send);
}

static void
work(void)
{
	struct ibv_wc wc;

	for (int i = 0; i < DEPTH; i++)
		post();
	while (ibv_poll_cq(cq, 1, &wc) > 0)
		++*(wc.status == IBV_WC_SUCCESS ? &succeeded : &failed);
	/* Leaves the CPU to those who check their data. */
	usleep(500);
}

/* The cache lines that are in use, of all that the daemon shares for writing. */
static unsigned int
find_lines(uint32_t *lines[MAX_LINES])
{
	static const uint8_t zeros[LINE];
	FILE *maps = must_have(fopen("/proc/self/maps", "re"), "a list of mappings");
	unsigned int count = 0;

	for (char text[512], *rest; fgets(text, sizeof(text), maps);) {
		uint8_t *start = (uint8_t *)strtoul(text, &rest, 16);
		uint8_t *end = (uint8_t *)strtoul(rest + 1, &rest, 16);

		if (!strstr(rest, "memfd:crag-") || rest[2] != 'w')
			continue;
		for (uint8_t *at = start; at < end && count < MAX_LINES; at += LINE)
			if (at == start || memcmp(at, zeros, LINE) != 0)
				lines[count++] = (uint32_t *)at;
	}
	fclose(maps);
	return count;
}

/* It no longer polls, since the library trusts what it finds in a CQ. */
static void
scribble(void)
{
	static uint32_t *lines[MAX_LINES];
	unsigned int count = find_lines(lines);

	if (count < QPS * DEPTH)
		errx(1, "found only %u cache lines of rings", count);
	for (int i = 0; i < SCRIBBLES; i++) {
		volatile uint32_t *line = lines[random_below(&dice, count)];
		uint32_t word = random_below(&dice, LINE / sizeof(*line));

		switch (random_below(&dice, 4)) {
		case 0:
			line[word] = random_next(&dice);
			break;
		case 1:
			line[word] ^= 1u << random_below(&dice, 32);
			break;
		case 2:
			/* Hands a slot over again, whatever it holds by now. */
			line[0] += DEPTH;
			break;
		default:
			line[0] = qps[word % QPS]->qp_num;
		}
		if (i % 32 == 0) {
			post();
			usleep(200);
		}
	}
}

int
main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: verbs-unruly scribble|unmap|truncate SEED PEER-ADDRESS");

	bool unmaps = !strcmp(argv[1], "unmap"), truncates = !strcmp(argv[1], "truncate");

	dice = strtoull(argv[2], NULL, 0);

	bool on_demand = unmaps && dice % 2;
	int file = truncates || (!unmaps && dice % 2) ? memfd_create("unruly", 0) : -1;

	if (file >= 0 && ftruncate(file, SIZE))
		err(1, "cannot size a file");
	setlinebuf(stdout);
	signal(SIGUSR1, on_signal);
	make_objects(file, on_demand);
	meet(argv[3]);
	while (succeeded < 2ul * QPS * DEPTH)
		work();
	puts("under way");
	while (!told)
		work();

	size_t kept = (size_t)random_below(&dice, SIZE / 2) & -(size_t)getpagesize();

	if (!unmaps && !truncates)
		scribble();
	else if (unmaps ? munmap((char *)mr->addr + kept, SIZE - kept)
			: ftruncate(file, (off_t)kept))
		err(1, "cannot %s", argv[1]);
	while ((on_demand || truncates) && !failed)
		work();
	puts("done");
	for (;;)
		pause();
}
