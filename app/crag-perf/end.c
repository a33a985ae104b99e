/* SPDX-License-Identifier: BSD-3-Clause */
/* One end's memory and QPs, made with plain verbs; and the check of what arrived. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "perf.h"

/* Messages cycle through this much memory, so that a wrong address shows. */
#define CYCLE_BYTES (256u << 10)
#define WINDOW_BYTES (2u << 20)
#define MAX_WINDOW 256u
#define MAX_BATCH 16u
#define LINK_PATIENCE_MS 20000
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

struct greeting {
	union ibv_gid gid;
	uint64_t outgoing;
	uint32_t rkey;
	uint32_t reserved;
};

static bool
failed(const char *what)
{
	crag_log("cannot %s: %s", what, strerror(errno));
	return false;
}

static uint32_t
clamp(uint32_t value, uint32_t least, uint32_t most)
{
	return value < least ? least : value > most ? most : value;
}

/* Never 0, which is what erased memory holds. */
static uint8_t
pattern(bool of_leader, size_t offset)
{
	return 1 + ((offset + of_leader) * 0x9e3779b97f4a7c15 >> 32) % 255;
}

bool
perf_end_swap(const struct perf_end *end, const void *mine, void *theirs, size_t size)
{
	/* A failure is the other end's, which has said why. */
	return send(end->peer, mine, size, MSG_NOSIGNAL) == (ssize_t)size &&
	       recv(end->peer, theirs, size, MSG_WAITALL) == (ssize_t)size;
}

static bool
open_device(struct perf_end *end)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_port_attr port;

	for (int i = 0; list && list[i] && !end->context; i++)
		if (!strcmp(ibv_get_device_name(list[i]), CRAG_FIRST_DEVICE))
			end->context = ibv_open_device(list[i]);
	if (!end->context)
		return failed("open " CRAG_FIRST_DEVICE);
	ibv_free_device_list(list);
	for (int ms = 0; ms < LINK_PATIENCE_MS; ms++) {
		if (!ibv_query_port(end->context, 1, &port) && port.state == IBV_PORT_ACTIVE)
			return true;
		usleep(1000);
	}
	crag_log("the memif link did not come up: see DPDK's messages above");
	return false;
}

static bool
make_memory(struct perf_end *end, struct ibv_pd *pd)
{
	size_t half = perf_slot_offset(end, end->slots);
	int fd = end->options->heap ? -1 : memfd_create("crag-perf", MFD_CLOEXEC);

	if (!end->options->heap && (fd < 0 || ftruncate(fd, (off_t)(2 * half))))
		return failed("make shared memory");
	end->outgoing = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE,
			     fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	if (end->outgoing == MAP_FAILED)
		return failed("map the messages' memory");
	end->incoming = end->outgoing + half;
	for (size_t i = 0; i < half; i++)
		end->outgoing[i] = pattern(end->leads, i);
	end->mr = ibv_reg_mr(pd, end->outgoing, 2 * half,
			     end->options->op == PERF_SEND ? IBV_ACCESS_LOCAL_WRITE : ACCESS);
	return end->mr || failed("register memory");
}

static bool
connect_qp(struct ibv_qp *qp, const union ibv_gid *gid, uint32_t qpn)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = IBV_MTU_4096,
		.dest_qp_num = qpn,
		.qp_access_flags = ACCESS,
		.ah_attr = {.grh.dgid = *gid, .is_global = 1, .port_num = 1},
		.max_rd_atomic = CRAG_MAX_RD_ATOMIC,
		.max_dest_rd_atomic = CRAG_MAX_RD_ATOMIC,
		.min_rnr_timer = 1,
		.port_num = 1,
		.timeout = 16,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	static const int masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};

	for (int step = 0; step < 3; step++, attr.qp_state++) {
		errno = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[step]);
		if (errno)
			return failed("connect a QP");
	}
	return true;
}

static bool
make_qps(struct perf_end *end, struct ibv_pd *pd, const union ibv_gid *gid)
{
	for (uint32_t i = 0; i < end->options->qps; i++) {
		struct ibv_qp_init_attr init = {
			.send_cq = end->cq,
			.recv_cq = end->cq,
			.cap = {end->depth, end->depth, 1, 1, 0},
			.qp_type = IBV_QPT_RC,
		};
		struct ibv_qp *qp = end->qps[i].qp = ibv_create_qp(pd, &init);
		uint32_t qpn;

		if (!qp)
			return failed("create a QP");
		if (!perf_end_swap(end, &qp->qp_num, &qpn, sizeof(qpn)) ||
		    !connect_qp(qp, gid, qpn))
			return false;
		for (uint32_t n = 0; end->options->op == PERF_SEND && n < end->depth; n++)
			if (!perf_end_post_receives(end, i, 1))
				return false;
	}
	return true;
}

bool
perf_end_connect(struct perf_end *end)
{
	const struct perf_options *options = end->options;
	struct greeting mine = {0}, theirs;

	end->slots = clamp(CYCLE_BYTES / options->size, 1, PERF_MAX_SLOTS);
	end->window = clamp(WINDOW_BYTES / options->size, 4, MAX_WINDOW);
	end->depth = clamp(end->window / options->qps, 4, MAX_WINDOW);
	end->batch = clamp(end->depth / 8, 1, MAX_BATCH);
	if (!open_device(end))
		return false;

	struct ibv_pd *pd = ibv_alloc_pd(end->context);

	end->cq = ibv_create_cq(end->context, 4 * MAX_WINDOW, NULL, NULL, 0);
	end->qps = calloc(options->qps, sizeof(*end->qps));
	if (!pd || !end->cq || !end->qps || ibv_query_gid(end->context, 1, 0, &mine.gid))
		return failed("set up the device");
	if (!make_memory(end, pd))
		return false;
	mine.outgoing = (uintptr_t)end->outgoing;
	mine.rkey = end->mr->rkey;
	if (!perf_end_swap(end, &mine, &theirs, sizeof(mine)))
		return false;
	end->remote_outgoing = theirs.outgoing;
	end->rkey = theirs.rkey;
	return make_qps(end, pd, &theirs.gid);
}

/* A QP's nth send and its peer's nth receive name the same slot. */
bool
perf_end_post_receives(struct perf_end *end, uint32_t index, uint32_t count)
{
	struct perf_qp *qp = &end->qps[index];
	struct ibv_recv_wr list[count], *bad;
	struct ibv_sge pieces[count];

	for (uint32_t i = 0; i < count; i++) {
		uint8_t *to = end->incoming +
			      perf_slot_offset(end, (index + qp->receives++) % end->slots);

		pieces[i] = (struct ibv_sge){(uintptr_t)to, end->options->size, end->mr->lkey};
		list[i] = (struct ibv_recv_wr){index, i + 1 < count ? &list[i + 1] : NULL,
					       &pieces[i], 1};
	}
	errno = ibv_post_recv(qp->qp, list, &bad);
	return !errno || failed("post a receive");
}

void
perf_end_erase(struct perf_end *end)
{
	memset(end->incoming, 0, perf_slot_offset(end, end->slots));
	memset(end->stamps, 0, sizeof(end->stamps));
}

bool
perf_end_verify(const struct perf_end *end, const uint8_t *peer_stamps)
{
	const struct perf_options *options = end->options;
	const uint8_t *filled = options->op == PERF_READ ? end->stamps : peer_stamps;
	/* A WRITE's ping-pong clears each last byte as it sees it arrive. */
	bool last_cleared = options->latency && options->op == PERF_WRITE;

	for (uint32_t slot = 0; slot < end->slots; slot++) {
		for (size_t i = 0, at = perf_slot_offset(end, slot); i < options->size; i++, at++) {
			bool holds = filled[slot] && !(last_cleared && i + 1 == options->size);
			uint8_t expected = holds ? pattern(!end->leads, at) : 0;

			if (holds && !i && options->op != PERF_READ)
				expected = filled[slot];
			if (end->incoming[at] != expected) {
				crag_log("byte %zu of message slot %u is %#x, and should be %#x", i,
					 slot, end->incoming[at], expected);
				return false;
			}
		}
	}
	return true;
}
