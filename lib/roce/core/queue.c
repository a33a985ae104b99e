/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/queue.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "roce/core/worker.h"

static bool
cq_has_room(struct crag_cq *cq)
{
	if (cq->produced - cq->consumed <= cq->ring.mask)
		return true;
	cq->consumed = atomic_load_explicit(&cq->shared->consumed, memory_order_acquire);
	return cq->produced - cq->consumed <= cq->ring.mask;
}

static int
push_locked(struct crag_worker *worker, struct crag_cq *cq, const struct crag_cqe *cqe)
{
	if (cq->overrun)
		return -EOVERFLOW;
	if (!cq_has_room(cq)) {
		cq->overrun = true;
		CRAG_COUNT(worker, cq_overruns);
		crag_event_raise(&worker->shared->events, &cq->events, IBV_EVENT_CQ_ERR);
		return -EOVERFLOW;
	}

	struct crag_cqe *slot = crag_ring_slot(&cq->ring, cq->produced);

	if (cq->ring.stride == sizeof(struct crag_cqe_timed)) {
		struct crag_cqe_timed *timed = (struct crag_cqe_timed *)slot;

		worker->shared->stamp(&timed->device_ns, &timed->wall_ns);
	}
	memcpy(&slot->queue, &cqe->queue, sizeof(*cqe) - offsetof(struct crag_cqe, queue));
	atomic_store_explicit(&slot->seq, ++cq->produced, memory_order_release);
	return 0;
}

static void
remember_notice(struct crag_worker *worker, struct crag_cq *cq, uint32_t end, bool solicited)
{
	unsigned int n = worker->notice_count;

	if (n && worker->notices[n - 1].cq == cq && worker->notices[n - 1].solicited == solicited) {
		worker->notices[n - 1].end = end;
		return;
	}
	if (n == CRAG_BURST)
		crag_cq_notify(worker);
	worker->notices[worker->notice_count++] = (struct crag_notice){cq, end, solicited};
}

int
crag_cq_push(struct crag_worker *worker, struct crag_cq *cq, const struct crag_cqe *cqe,
	     bool solicited)
{
	bool locked = crag_sharing_enter(&cq->sharing);
	int err = push_locked(worker, cq, cqe);
	uint32_t end = cq->produced;

	crag_sharing_leave(&cq->sharing, locked);
	worker->completions++;
	worker->rd_atomic_sent = false;
	if (!err && cq->channel >= 0)
		remember_notice(worker, cq, end, solicited || cqe->status != IBV_WC_SUCCESS);
	return err;
}

bool
crag_cq_send_event(const struct crag_cq *cq)
{
	return send(cq->channel, &cq->handle, sizeof(cq->handle), MSG_DONTWAIT | MSG_NOSIGNAL) >
		       0 ||
	       errno == EPIPE || errno == ECONNRESET;
}

void
crag_cq_notify(struct crag_worker *worker)
{
	/* Pairs with the fence between the library's arming and its next poll. */
	atomic_thread_fence(memory_order_seq_cst);
	for (unsigned int i = 0; i < worker->notice_count; i++) {
		const struct crag_notice *notice = &worker->notices[i];
		struct crag_cq *cq = notice->cq;
		uint32_t wanted = CRAG_ARM_ANY | (notice->solicited ? CRAG_ARM_SOLICITED : 0);

		/* Entries that were polled before the arming raise no event. */
		if (!(cq->shared->arm & wanted) ||
		    cq->shared->armed_at - notice->end <= CRAG_MAX_CQE ||
		    !atomic_exchange(&cq->shared->arm, 0) || crag_cq_send_event(cq))
			continue;
		cq->events_owed++;
		crag_event_raise(&worker->shared->events, &cq->events, CRAG_EVENT_CHANNEL_FULL);
	}
	worker->notice_count = 0;
}

int
crag_cq_move(struct crag_cq *cq, const struct crag_ring *ring, uint32_t entries)
{
	bool locked = crag_sharing_enter(&cq->sharing);
	uint32_t first = cq->shared->consumed;
	uint32_t count = cq->produced - first;
	bool fits = count <= entries && count <= cq->ring.mask + 1;

	if (fits) {
		/* The one position whose `seq` is 0 would seem to be there already. */
		((struct crag_cqe *)crag_ring_slot(ring, UINT32_MAX))->seq = first;
		for (uint32_t at = first; at != cq->produced; at++)
			memcpy(crag_ring_slot(ring, at), crag_ring_slot(&cq->ring, at),
			       ring->stride);
		cq->ring = *ring;
		cq->consumed = first;
	}
	crag_sharing_leave(&cq->sharing, locked);
	return fits ? 0 : -EINVAL;
}

static void
copy_request(const struct crag_rq *rq, struct crag_receive *receive)
{
	const struct crag_recv_wqe *slot = crag_ring_slot(&rq->ring, rq->position);
	struct crag_recv_wqe head;

	CRAG_COPY_OUT(&head, slot);
	receive->held = true;
	receive->tag = head.tag;
	receive->num_sge = head.num_sge <= rq->max_sge ? head.num_sge : 0;
	receive->room = 0;
	for (unsigned int i = 0; i < receive->num_sge; i++) {
		CRAG_COPY_OUT(&receive->sge[i], &slot->sge[i]);
		receive->room += receive->sge[i].length;
	}
}

bool
crag_rq_take(struct crag_worker *worker, struct crag_rq *rq, struct crag_receive *receive)
{
	bool locked = crag_sharing_enter(&rq->sharing);
	bool found = crag_ring_has(&rq->ring, rq->position);

	if (found) {
		copy_request(rq, receive);
		rq->position++;
		__builtin_prefetch(crag_ring_slot(&rq->ring, rq->position));
		if (rq->limit && !crag_ring_has(&rq->ring, rq->position + rq->limit - 1)) {
			rq->limit = 0;
			crag_event_raise(&worker->shared->events, &rq->events,
					 IBV_EVENT_SRQ_LIMIT_REACHED);
		}
	}
	crag_sharing_leave(&rq->sharing, locked);
	return found;
}
