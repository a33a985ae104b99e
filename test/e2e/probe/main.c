/* SPDX-License-Identifier: BSD-3-Clause */
/* verbs-probe: prints what a program sees of datagrams and of the port's events. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/cragdv.h>

#include "support/verbs.h"

#define LIFETIME 120 /* seconds */
#define SLOTS 8
#define MESSAGE "is anybody there?"

static const char usage[] =
	"Usage: verbs-probe events\n"
	"       verbs-probe echo [GROUP]\n"
	"       verbs-probe [-g GID-INDEX] [-t TRAFFIC-CLASS] [-s SL] ask ADDRESS QPN\n"
	"`echo` answers each datagram, and `ask` sends one and waits for the answer. Both print\n"
	"\"datagram NETWORK GID-INDEX SOURCE DESTINATION\" for what they receive.";

static struct ibv_context *context;
static struct ibv_comp_channel *channel;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static char buffers[SLOTS][GRH_SIZE + sizeof(MESSAGE)];

static void *
made(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "%s", what);
	return object;
}

static void
done(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(error));
}

static union ibv_gid
gid_of(const char *text)
{
	union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};

	if (inet_pton(AF_INET, text, gid.raw + 12) != 1 && inet_pton(AF_INET6, text, gid.raw) != 1)
		errx(EXIT_FAILURE, "%s is not an address", text);
	return gid;
}

static void
post_receive(uint64_t slot)
{
	struct ibv_sge piece = {(uintptr_t)buffers[slot], sizeof(buffers[slot]), mr->lkey};
	struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &piece, .num_sge = 1}, *bad;

	done(ibv_post_recv(qp, &request, &bad), "ibv_post_recv");
}

static void
open_qp(void)
{
	struct ibv_pd *pd = made(ibv_alloc_pd(context), "ibv_alloc_pd");
	struct ibv_qp_init_attr init = {.qp_type = IBV_QPT_UD,
					.sq_sig_all = 1,
					.cap = {SLOTS, SLOTS, 1, 1, sizeof(MESSAGE)}};

	channel = made(ibv_create_comp_channel(context), "ibv_create_comp_channel");
	init.send_cq = init.recv_cq =
		made(ibv_create_cq(context, 2 * SLOTS, NULL, channel, 0), "ibv_create_cq");
	qp = made(ibv_create_qp(pd, &init), "ibv_create_qp");
	mr = made(ibv_reg_mr(pd, buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
	done(qp_raise(qp, qp_attributes(0, (union ibv_gid){0}, 0), IBV_QPS_RTS), "ibv_modify_qp");
	for (int slot = 0; slot < SLOTS; slot++)
		post_receive(slot);
}

static void
post_send(struct ibv_ah *ah, uint32_t qpn)
{
	struct ibv_sge piece = {(uintptr_t)MESSAGE, sizeof(MESSAGE), 0};
	struct ibv_send_wr *bad, request = {.wr_id = (uintptr_t)ah,
					    .sg_list = &piece,
					    .num_sge = 1,
					    .opcode = IBV_WR_SEND,
					    .send_flags = IBV_SEND_INLINE,
					    .wr.ud = {ah, qpn, QKEY}};

	done(ibv_post_send(qp, &request, &bad), "ibv_post_send");
}

static void
print_address(const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)address;
	const struct sockaddr_in *in = (const struct sockaddr_in *)address;
	bool ipv4 = address->ss_family == AF_INET;
	char text[INET6_ADDRSTRLEN];

	printf(" %s",
	       inet_ntop(address->ss_family, ipv4 ? (const void *)&in->sin_addr : &in6->sin6_addr,
			 text, sizeof(text)));
	if (!ipv4 && in6->sin6_scope_id)
		printf("%%%u", in6->sin6_scope_id);
}

static void
print_datagram(const struct ibv_wc *wc)
{
	static const char *const networks[] = {"v1", "ipv6", "ipv4"};
	struct cragdv_datagram datagram = {.comp_mask = CRAGDV_DATAGRAM_GID_INDEX};

	done(cragdv_query_datagram(context, wc, buffers[wc->wr_id], &datagram, sizeof(datagram)),
	     "cragdv_query_datagram");
	if (wc->sl != datagram.network || strcmp(buffers[wc->wr_id] + GRH_SIZE, MESSAGE) != 0)
		errx(EXIT_FAILURE, "a datagram has the wrong network type or the wrong bytes");
	printf("datagram %s %d", networks[datagram.network], datagram.gid_index);
	print_address(&datagram.source);
	print_address(&datagram.destination);
	putchar('\n');
}

static struct ibv_wc
receive(void)
{
	for (;;) {
		struct ibv_wc wc;
		struct ibv_cq *cq = qp->recv_cq;
		void *unused;

		done(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
		if (ibv_poll_cq(cq, 1, &wc) < 1) {
			done(ibv_get_cq_event(channel, &cq, &unused) ? errno : 0,
			     "ibv_get_cq_event");
			ibv_ack_cq_events(cq, 1);
		} else if (wc.status != IBV_WC_SUCCESS) {
			errx(EXIT_FAILURE, "%s", ibv_wc_status_str(wc.status));
		} else if (wc.opcode == IBV_WC_SEND) {
			done(ibv_destroy_ah((struct ibv_ah *)wc.wr_id), "ibv_destroy_ah");
		} else {
			print_datagram(&wc);
			return wc;
		}
	}
}

static void
echo(const char *group)
{
	open_qp();
	if (group) {
		union ibv_gid gid = gid_of(group);

		done(ibv_attach_mcast(qp, &gid, 0), "ibv_attach_mcast");
	}
	printf("ready %u\n", qp->qp_num);
	for (;;) {
		struct ibv_wc wc = receive();
		struct ibv_grh *grh = (struct ibv_grh *)buffers[wc.wr_id];

		post_send(made(ibv_create_ah_from_wc(qp->pd, &wc, grh, PORT),
			       "ibv_create_ah_from_wc"),
			  wc.src_qp);
		post_receive(wc.wr_id);
	}
}

static void
watch_events(void)
{
	struct ibv_async_event event;

	puts("ready");
	while (!ibv_get_async_event(context, &event)) {
		puts(ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
}

int
main(int argc, char **argv)
{
	struct ibv_ah_attr attr = {.is_global = 1, .port_num = PORT, .grh.hop_limit = 64};

	for (int letter; (letter = getopt(argc, argv, "g:t:s:")) != -1;) {
		if (letter == '?')
			errx(EXIT_FAILURE, "%s", usage);
		*(letter == 'g'	  ? &attr.grh.sgid_index
		  : letter == 't' ? &attr.grh.traffic_class
				  : &attr.sl) = strtoul(optarg, NULL, 0);
	}

	const char *command = argv[optind] ?: "";

	setlinebuf(stdout);
	alarm(LIFETIME);
	context = made(device_open("crag0"), "crag0");
	if (!strcmp(command, "events")) {
		watch_events();
	} else if (!strcmp(command, "echo")) {
		echo(argv[optind + 1]);
	} else if (!strcmp(command, "ask") && argc == optind + 3) {
		attr.grh.dgid = gid_of(argv[optind + 1]);
		open_qp();
		post_send(made(ibv_create_ah(qp->pd, &attr), "ibv_create_ah"),
			  strtoul(argv[optind + 2], NULL, 0));
		receive();
	} else {
		errx(EXIT_FAILURE, "%s", usage);
	}
	return EXIT_SUCCESS;
}
