/* SPDX-License-Identifier: BSD-3-Clause */
/* The device, its one CQ, and the QPs that join the two sides. */
#include <fcntl.h>
#include <sched.h>

#include "check/check.h"

#define POLL_BURST 16
#define POLLS_PER_PAUSE 256

struct device device;

void
device_start(void)
{
	device.context = must_have(device_open(options.device), "opening the device");
	device.pd = must_have(ibv_alloc_pd(device.context), "ibv_alloc_pd");
	if (options.events)
		device.channel = must_have(ibv_create_comp_channel(device.context),
					   "ibv_create_comp_channel");
	device.cq = must_have(ibv_create_cq(device.context, MAX_OPS, &device, device.channel, 0),
			      "ibv_create_cq");
	must(ibv_query_gid(device.context, PORT, (int)options.gid_index, &device.gid),
	     "ibv_query_gid");
	pool_open(device.pd, MEMORY_STATIC_SIZE);
}

void
device_stop(void)
{
	pool_close();
	must(ibv_destroy_cq(device.cq), "ibv_destroy_cq");
	if (device.channel)
		must(ibv_destroy_comp_channel(device.channel), "ibv_destroy_comp_channel");
	must(ibv_dealloc_pd(device.pd), "ibv_dealloc_pd");
	must(ibv_close_device(device.context), "ibv_close_device");
}

static bool
poll_once(struct ibv_wc *wc)
{
	static struct ibv_wc burst[POLL_BURST];
	static int count, taken;

	if (taken == count) {
		taken = 0;
		count = ibv_poll_cq(device.cq, POLL_BURST, burst);
		if (count < 0)
			fail("ibv_poll_cq returned %d", count);
		if (!count)
			return false;
	}
	*wc = burst[taken++];
	return true;
}

/* Does not look at the CQ again after a time-out, which would hide a lost event. */
static bool
sleep_for_completion(struct ibv_wc *wc, double seconds)
{
	while (!poll_once(wc)) {
		struct ibv_cq *cq;
		void *context;

		must(ibv_req_notify_cq(device.cq, 0), "ibv_req_notify_cq");
		if (poll_once(wc))
			break;
		if (!peer_watch(device.channel->fd, (int)(seconds * 1000)))
			return false;
		must(ibv_get_cq_event(device.channel, &cq, &context), "ibv_get_cq_event");
		if (cq != device.cq || context != &device)
			fail("a completion event names another CQ or context");
		ibv_ack_cq_events(cq, 1);
	}
	return true;
}

bool
device_next_completion(struct ibv_wc *wc, double seconds)
{
	if (device.channel)
		return sleep_for_completion(wc, seconds);

	double deadline = seconds_now() + seconds;

	for (unsigned polls = 1; !poll_once(wc); polls++) {
		if (polls % POLLS_PER_PAUSE)
			continue;
		if (seconds_now() > deadline)
			return false;
		peer_watch(-1, 0);
		sched_yield();
	}
	return true;
}

static struct ibv_qp *
create_qp(const struct link *link, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex init = {.qp_type = type};

	if (type == IBV_QPT_XRC_RECV) {
		init.comp_mask = IBV_QP_INIT_ATTR_XRCD;
		init.xrcd = link->xrcd;
	} else {
		init.comp_mask = IBV_QP_INIT_ATTR_PD;
		init.pd = device.pd;
		init.send_cq = device.cq;
		init.cap.max_send_wr = SEND_DEPTH;
		init.cap.max_send_sge = MAX_PIECES;
		init.cap.max_inline_data = MAX_INLINE;
	}
	if (!link->xrcd) {
		init.recv_cq = device.cq;
		init.srq = link->srq;
	}
	if (!link->srq) {
		init.cap.max_recv_wr = MAX_OPS;
		init.cap.max_recv_sge = MAX_PIECES;
	}
	return must_have(ibv_create_qp_ex(device.context, &init), "ibv_create_qp_ex");
}

static void
create_shared_queue(struct link *link)
{
	struct ibv_srq_init_attr init = {.attr = {.max_wr = MAX_OPS, .max_sge = SHARED_PIECES}};
	uint32_t srqn;

	if (link->transport == TRANSPORT_RC_SRQ) {
		link->srq = must_have(ibv_create_srq(device.pd, &init), "ibv_create_srq");
	} else if (link->transport == TRANSPORT_XRC) {
		link->xrcd = must_have(xrcd_open(device.context, -1, O_CREAT), "ibv_open_xrcd");
		link->srq = must_have(xrc_srq_create(device.pd, link->xrcd, device.cq, init.attr),
				      "ibv_create_srq_ex");
		must(ibv_get_srq_num(link->srq, &srqn), "ibv_get_srq_num");
		peer_exchange(&srqn, sizeof(srqn), &link->peer_srqn, sizeof(srqn));
	}
}

static void
connect_qp(struct ibv_qp *qp, uint32_t peer_qpn, uint32_t psn)
{
	struct ibv_qp_attr attr = qp_attributes((int)options.gid_index, device.peer_gid, peer_qpn);

	attr.path_mtu = IBV_MTU_256 + __builtin_ctz(options.plan.mtu / 256);
	attr.timeout = options.ack_timeout;
	attr.retry_cnt = options.retries;
	attr.sq_psn = psn;
	attr.rq_psn = psn;
	must(qp_raise(qp, attr, IBV_QPS_RTS), "ibv_modify_qp");
}

static void
lane_open(struct link *link, struct lane *lane, uint32_t psn)
{
	static const enum ibv_qp_type types[] = {
		[TRANSPORT_RC] = IBV_QPT_RC,	    [TRANSPORT_RC_SRQ] = IBV_QPT_RC,
		[TRANSPORT_UC] = IBV_QPT_UC,	    [TRANSPORT_UD] = IBV_QPT_UD,
		[TRANSPORT_XRC] = IBV_QPT_XRC_SEND,
	};

	lane->sender = create_qp(link, types[link->transport]);
	lane->receiver = link->xrcd ? create_qp(link, IBV_QPT_XRC_RECV) : lane->sender;

	uint32_t mine[] = {lane->sender->qp_num, lane->receiver->qp_num}, theirs[2];

	peer_exchange(mine, sizeof(mine), theirs, sizeof(theirs));
	lane->peer_sender = theirs[0];
	lane->peer_receiver = theirs[1];
	connect_qp(lane->sender, lane->peer_receiver, psn);
	if (link->xrcd)
		connect_qp(lane->receiver, lane->peer_sender, psn);
}

void
link_open(struct link *link, enum transport transport, uint32_t psn)
{
	*link = (struct link){.transport = transport};
	peer_exchange(&device.gid, sizeof(device.gid), &device.peer_gid, sizeof(device.gid));
	create_shared_queue(link);
	for (uint32_t i = 0; i < options.plan.lanes; i++)
		lane_open(link, &link->lanes[i], psn);
	if (transport == TRANSPORT_UD) {
		struct ibv_qp_attr attr = qp_attributes((int)options.gid_index, device.peer_gid, 0);

		link->ah = must_have(ibv_create_ah(device.pd, &attr.ah_attr), "ibv_create_ah");
	}
}

void
link_close(struct link *link)
{
	struct ibv_wc wc;

	if (poll_once(&wc))
		fail("a completion too many: wr_id %#lx, opcode %d, %s", wc.wr_id, wc.opcode,
		     ibv_wc_status_str(wc.status));
	for (uint32_t i = 0; i < options.plan.lanes; i++) {
		must(ibv_destroy_qp(link->lanes[i].sender), "ibv_destroy_qp");
		if (link->xrcd)
			must(ibv_destroy_qp(link->lanes[i].receiver), "ibv_destroy_qp");
	}
	if (link->ah)
		must(ibv_destroy_ah(link->ah), "ibv_destroy_ah");
	if (link->srq)
		must(ibv_destroy_srq(link->srq), "ibv_destroy_srq");
	if (link->xrcd)
		must(ibv_close_xrcd(link->xrcd), "ibv_close_xrcd");
}
