/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input plays a client with two QPs of any type, joined to each other. It posts requests that
 * are more or less valid, and writes into all that it shares with the daemon, at any moment.
 */
#include "client.h"

static struct client client;
static struct thing *qps[2];

static void
spoil_slot(const struct queue *queue)
{
	if (!queue->ring.slots)
		return;

	/* Mostly one that the daemon has read, and may read again. */
	void *slot = crag_ring_slot(&queue->ring, queue->position - 1 - below(4));

	spoil(slot, below(2) || queue->ring.stride < 64 ? queue->ring.stride : 64);
}

static void
scribble(struct thing *qp)
{
	struct thing *cq = newest(&client, CRAG_KIND_CQ);
	struct crag_relay_ring *relay = &client.relay[below(ENGINES)];

	switch (below(8)) {
	case 0:
		spoil_slot(&qp->receives);
		spoil_slot(&newest(&client, CRAG_KIND_SRQ)->receives);
		break;
	case 1:
		client.scribbled = true;
		spoil_slot(&cq->completions);
		spoil(&relay->consumed, 8);
		spoil(&relay->copies[(relay->produced - 1) % CRAG_RELAY_COPIES].done, 4);
		break;
	case 2:
		client.scribbled = true;
		spoil(below(2) ? &cq->cq_shared->consumed : &cq->cq_shared->arm, 8);
		break;
	case 3:
		if (qp->qp_shared) {
			spoil(qp->qp_shared, 16);
			if (below(2))
				qp->qp_shared->next = some(&client, CRAG_KIND_QP)->number;
			qp->bell->top = mostly(qp->number);
		}
		break;
	default:
		spoil_slot(&qp->sends);
	}
}

static void
connect_pair(void)
{
	setup_connection(&client, qps[0], qps[1]);
	setup_connection(&client, qps[1], qps[0]);
	post_receives(&client);
}

static bool
has_failed(const struct thing *qp)
{
	return qp->qp_shared && qp->qp_shared->state != IBV_QPS_RTS;
}

static void
act(void)
{
	struct thing *qp = qps[below(4) == 3];
	unsigned int choice = below(16);

	if (choice < 7) {
		if (post_send(&client, qp) && rarely())
			spoil_slot(&qp->sends);
	} else if (choice < 8) {
		post_receive(&client,
			     qps[1]->receives.ring.slots ? qps[1] : newest(&client, CRAG_KIND_SRQ));
	} else if (choice < 9) {
		post_receives(&client);
	} else if (choice < 12) {
		scribble(qp);
	} else if (choice < 13) {
		disturb(&client);
	} else if (has_failed(qps[0]) || has_failed(qps[1])) {
		connect_pair();
	}
	daemon_run(ONE_OF(3, 0, 0, 1, 1, 8));
	if (!rarely())
		poll_all(&client);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc, (void)argv;
	stage_open();
	client_init(&client);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	stage_begin(data, size);

	enum ibv_qp_type type = ONE_OF(IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
				       IBV_QPT_XRC_SEND, IBV_QPT_RAW_PACKET);
	enum network network = below(NETWORKS);

	setup_basics(&client, ONE_OF(0, USER));
	setup_windows(&client);
	qps[0] = setup_qp(&client, type, network);
	qps[1] = setup_qp(&client, type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type, network);
	connect_pair();
	if (below(2))
		post_fast_registration(&client, qps[below(2)]);
	while (input_left())
		act();
	stage_end(&client, 1);
	return 0;
}
