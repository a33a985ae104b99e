/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * cm-peer: one end of rdma_cm connections, which prints each event and its status.
 *
 * Usage: cm-peer [OPTION]... listen|connect ADDRESS PORT
 *
 * The listener echoes one message on each connection, until it is killed. The other end exits with
 * 0 if every connection carried its message, and ended with its receive flushed.
 *
 *   -r v1|discover  the version of RoCE
 *   -t TOS          the type of service
 *   -n COUNT        connect this many times, one after the other
 *   -w              stay connected until SIGUSR1 or the end; connect again only on SIGUSR1
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <infiniband/cragdv_cm.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>

#define RESOLVE_MS 1000
#define MESSAGE_SIZE 2000

#define MUST(call) ((call) ? err(2, "%s", #call) : (void)0)

struct connection {
	struct ibv_mr *mr;
	char sent[MESSAGE_SIZE];
	char received[MESSAGE_SIZE];
};

static struct rdma_event_channel *channel;
static int version = CRAGDV_ROCE_V2, tos = -1, release_fd = -1;

static enum rdma_cm_event_type
next_event(struct rdma_cm_id **id)
{
	struct rdma_cm_event *event;

	MUST(rdma_get_cm_event(channel, &event));

	enum rdma_cm_event_type type = event->event;

	printf("%s %d\n", rdma_event_str(type) + strlen("RDMA_CM_EVENT_"), event->status);
	if (id)
		*id = event->id;
	MUST(rdma_ack_cm_event(event));
	return type;
}

static void
expect(enum rdma_cm_event_type type)
{
	if (next_event(NULL) != type)
		exit(1);
}

static struct rdma_cm_id *
new_id(void)
{
	struct rdma_cm_id *id;
	uint8_t byte = tos;

	MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	if (version != CRAGDV_ROCE_V2)
		MUST(rdma_set_option(id, CRAGDV_OPTION_LEVEL, CRAGDV_OPTION_ROCE_VERSION, &version,
				     sizeof(version)));
	if (tos >= 0)
		MUST(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &byte, sizeof(byte)));
	return id;
}

/* The second receive is there to be flushed. */
static struct connection *
equip(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = {1, 2, 1, 1, 0}, .qp_type = IBV_QPT_RC, .sq_sig_all = 1};
	struct connection *c = id->context = calloc(1, sizeof(*c));

	MUST(!c || rdma_create_qp(id, NULL, &attr) || !(c->mr = rdma_reg_msgs(id, c, sizeof(*c))));
	for (int i = 0; i < 2; i++)
		MUST(rdma_post_recv(id, NULL, c->received, MESSAGE_SIZE, c->mr));
	return c;
}

static void
dispose(struct rdma_cm_id *id)
{
	struct connection *c = id->context;

	rdma_destroy_qp(id);
	if (c)
		MUST(rdma_dereg_mr(c->mr));
	free(c);
	MUST(rdma_destroy_id(id));
}

static enum ibv_wc_status
await_receive(struct rdma_cm_id *id)
{
	struct ibv_wc wc;

	MUST(rdma_get_recv_comp(id, &wc) != 1);
	return wc.status;
}

static void
serve(struct sockaddr *address)
{
	struct rdma_cm_id *id = new_id();

	MUST(rdma_bind_addr(id, address) || rdma_listen(id, 0));
	puts("listening");
	for (;;) {
		enum rdma_cm_event_type type = next_event(&id);
		struct connection *c = id->context;

		if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
			equip(id);
			MUST(rdma_accept(id, NULL));
		} else if (type == RDMA_CM_EVENT_ESTABLISHED) {
			if (await_receive(id) == IBV_WC_SUCCESS)
				MUST(rdma_post_send(id, NULL, c->received, MESSAGE_SIZE, c->mr, 0));
		} else if (type != RDMA_CM_EVENT_ADDR_CHANGE) {
			dispose(id);
		}
	}
}

/* Returns whether the connection has ended by itself. */
static bool
hold(void)
{
	struct pollfd watch[] = {{release_fd, POLLIN, 0}, {channel->fd, POLLIN, 0}};

	puts("holding");
	while (poll(watch, 2, -1) > 0 && !watch[0].revents)
		if (next_event(NULL) != RDMA_CM_EVENT_ADDR_CHANGE)
			return true;
	return false;
}

static void
call(struct sockaddr *address, unsigned int round)
{
	struct rdma_cm_id *id = new_id();

	MUST(rdma_resolve_addr(id, NULL, address, RESOLVE_MS));
	expect(RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(rdma_resolve_route(id, RESOLVE_MS));
	expect(RDMA_CM_EVENT_ROUTE_RESOLVED);

	struct connection *c = equip(id);

	MUST(rdma_connect(id, NULL));
	expect(RDMA_CM_EVENT_ESTABLISHED);
	for (unsigned int i = 0; i < MESSAGE_SIZE; i++)
		c->sent[i] = (char)(round + i * 7);
	MUST(rdma_post_send(id, NULL, c->sent, MESSAGE_SIZE, c->mr, 0));
	if (await_receive(id) != IBV_WC_SUCCESS || memcmp(c->sent, c->received, MESSAGE_SIZE) != 0)
		errx(1, "the message did not come back");

	bool ended = release_fd >= 0 && hold();

	MUST(rdma_disconnect(id));
	if (await_receive(id) != IBV_WC_WR_FLUSH_ERR)
		errx(1, "the last receive was not flushed");
	puts("flushed");
	if (!ended)
		expect(RDMA_CM_EVENT_DISCONNECTED);
	dispose(id);
}

static int
catch_release(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, 0);
}

int
main(int argc, char **argv)
{
	struct rdma_addrinfo *info;
	unsigned int rounds = 1;

	for (int option; (option = getopt(argc, argv, "r:t:n:w")) != -1;) {
		if (option == 'r')
			version = strcmp(optarg, "v1") ? CRAGDV_ROCE_DISCOVER : CRAGDV_ROCE_V1;
		else if (option == 't')
			tos = (int)strtol(optarg, NULL, 0);
		else if (option == 'n')
			rounds = strtoul(optarg, NULL, 0);
		else if (option == 'w')
			release_fd = catch_release();
		else
			return 2;
	}
	if (argc - optind != 3)
		errx(2, "usage: cm-peer [OPTION]... listen|connect ADDRESS PORT");
	setlinebuf(stdout);
	MUST(rdma_getaddrinfo(argv[optind + 1], argv[optind + 2], NULL, &info));
	MUST(!(channel = rdma_create_event_channel()));
	if (!strcmp(argv[optind], "listen"))
		serve(info->ai_dst_addr);
	for (unsigned int round = 0; round < rounds; round++) {
		if (round && release_fd >= 0)
			MUST(poll(&(struct pollfd){release_fd, POLLIN, 0}, 1, -1) < 0);
		call(info->ai_dst_addr, round);
	}
	return 0;
}
