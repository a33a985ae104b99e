/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends and receives frames on raw packet QPs. Frames are written in hexadecimal.
 *
 *   verbs-raw send REQUEST...
 *	Prints each request's status. Every other one is posted through the ibv_wr_* calls.
 *	plain:FRAME, sum:FRAME (with IBV_SEND_IP_CSUM), or tso:HEADERS:MSS:SIZE, where byte n of
 *	the payload is n % 251.
 *   verbs-raw receive FLOW...
 *	Prints "ready", then a line for each frame until it is killed: the flow's number, the
 *	queue's, 1 for IBV_WC_IP_CSUM_OK or 0, and the frame.
 *	A flow is KIND:PRIORITY:PROTOCOL:PORT, with the kind trap, pass, sniff or rss.
 *   verbs-raw objects
 *	Checks the life of work queues, tables and flows.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/verbs.h"

#define SLOT 4352
#define DEPTH 128
#define LOG_QUEUES 2
#define MAX_QUEUES 8
#define KEY_LEN 40

#define NEED(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static uint8_t memory[MAX_QUEUES * DEPTH][SLOT];

static struct queue {
	struct ibv_qp *qp;
	struct ibv_wq *wq;
	int flow, index;
} queues[MAX_QUEUES];
static int queue_count;

static void
step(struct ibv_qp *qp, enum ibv_qp_state state)
{
	NEED(!ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state, .port_num = PORT},
			    IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)));
}

static struct ibv_qp *
new_qp(void)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_MAX_TSO_HEADER |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {1, DEPTH, 2, 1, 0},
		.sq_sig_all = 1,
		.max_tso_header = 128,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_TSO,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

	NEED(qp);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		step(qp, state);
	return qp;
}

static struct ibv_wc
next_completion(void)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		;
	return wc;
}

static char *
next_word(char **text)
{
	char *word = strsep(text, ":");

	NEED(word);
	return word;
}

static uint32_t
next_number(char **text)
{
	return strtoul(next_word(text), NULL, 10);
}

static uint32_t
next_bytes(char **text, uint8_t *to)
{
	uint32_t size = 0;

	for (const char *at = next_word(text); at[0] && at[1] && size < SLOT; at += 2)
		to[size++] = strtoul((char[]){at[0], at[1], 0}, NULL, 16);
	return size;
}

static int
post_by_builders(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_start(qp);
	qp->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_TSO)
		ibv_wr_send_tso(qp, wr->tso.hdr, wr->tso.hdr_sz, wr->tso.mss);
	else
		ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	return ibv_wr_complete(qp);
}

static void
send_request(struct ibv_qp *qp, char *text, bool by_builders)
{
	const char *kind = next_word(&text);
	uint8_t *bytes = (uint8_t *)memory, headers[SLOT];
	struct ibv_sge list[2];
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND, .sg_list = list, .num_sge = 2}, *bad;
	uint32_t size;

	if (!strcmp(kind, "tso")) {
		wr.opcode = IBV_WR_TSO;
		wr.tso.hdr = headers;
		wr.tso.hdr_sz = next_bytes(&text, headers);
		wr.tso.mss = next_number(&text);
		size = next_number(&text);
		NEED(size <= sizeof(memory));
		for (uint32_t i = 0; i < size; i++)
			bytes[i] = i % 251;
	} else {
		wr.send_flags = strcmp(kind, "sum") ? 0 : IBV_SEND_IP_CSUM;
		size = next_bytes(&text, bytes);
	}
	list[0] = (struct ibv_sge){(uintptr_t)bytes, size / 3, mr->lkey};
	list[1] = (struct ibv_sge){(uintptr_t)bytes + size / 3, size - size / 3, mr->lkey};
	NEED(!(by_builders ? post_by_builders(ibv_qp_to_qp_ex(qp), &wr)
			   : ibv_post_send(qp, &wr, &bad)));

	struct ibv_wc wc = next_completion();

	puts(ibv_wc_status_str(wc.status));
	if (wc.status)
		step(qp, IBV_QPS_RTS);
	else
		NEED(wc.opcode == (wr.opcode == IBV_WR_TSO ? IBV_WC_TSO : IBV_WC_SEND));
}

static void
post_receive(uint64_t slot)
{
	const struct queue *queue = &queues[slot / DEPTH];
	struct ibv_sge sge = {(uintptr_t)memory[slot], SLOT, mr->lkey};
	struct ibv_recv_wr wr = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *bad;

	NEED(!(queue->wq ? ibv_post_wq_recv(queue->wq, &wr, &bad)
			 : ibv_post_recv(queue->qp, &wr, &bad)));
}

static void
add_queue(struct queue queue)
{
	NEED(queue_count < MAX_QUEUES);
	queues[queue_count] = queue;
	for (int i = 0; i < DEPTH; i++)
		post_receive(queue_count * DEPTH + i);
	queue_count++;
}

static int
set_state(struct ibv_wq *wq, enum ibv_wq_state state)
{
	return ibv_modify_wq(
		wq, &(struct ibv_wq_attr){.attr_mask = IBV_WQ_ATTR_STATE, .wq_state = state});
}

/* Byte n of the key is 37 n + 11, and every field is hashed. */
static struct ibv_qp *
new_rss_qp(int flow, struct ibv_rwq_ind_table **table)
{
	struct ibv_wq_init_attr init = {.max_wr = DEPTH, .max_sge = 1, .pd = pd, .cq = cq};
	struct ibv_wq *wqs[1 << LOG_QUEUES];
	uint8_t key[KEY_LEN];

	for (int i = 0; i < KEY_LEN; i++)
		key[i] = 37 * i + 11;
	for (int i = 0; i < (int)COUNT(wqs); i++) {
		wqs[i] = ibv_create_wq(context, &init);
		NEED(wqs[i] && !set_state(wqs[i], IBV_WQS_RDY));
		add_queue((struct queue){.wq = wqs[i], .flow = flow, .index = i});
	}
	*table = ibv_create_rwq_ind_table(
		context, &(struct ibv_rwq_ind_table_init_attr){LOG_QUEUES, wqs, 0});
	NEED(*table);

	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rwq_ind_tbl = *table,
		.rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, KEY_LEN, key, 0xff},
	};
	struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

	NEED(qp);
	return qp;
}

static struct ibv_flow *
new_flow(struct ibv_qp *qp, struct ibv_flow_attr attr, enum ibv_flow_spec_type type, uint16_t port)
{
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_tcp_udp ports;
	} rule = {attr, {type, sizeof(rule.ports), {htons(port), 0}, {UINT16_MAX, 0}}};

	rule.attr.size = sizeof(rule);
	rule.attr.num_of_specs = 1;
	rule.attr.port = PORT;
	return ibv_create_flow(qp, &rule.attr);
}

static void
add_flow(int number, char *text)
{
	const char *kind = next_word(&text);
	struct ibv_rwq_ind_table *table = NULL;
	struct ibv_qp *qp = strcmp(kind, "rss") ? new_qp() : new_rss_qp(number, &table);
	struct ibv_flow_attr attr = {
		.type = strcmp(kind, "sniff") ? IBV_FLOW_ATTR_NORMAL : IBV_FLOW_ATTR_SNIFFER,
		.flags = strcmp(kind, "pass") ? 0 : IBV_FLOW_ATTR_FLAGS_DONT_TRAP,
		.priority = next_number(&text),
	};
	bool udp = !strcmp(next_word(&text), "udp");

	if (!table)
		add_queue((struct queue){.qp = qp, .flow = number});
	NEED(new_flow(qp, attr, udp ? IBV_FLOW_SPEC_UDP : IBV_FLOW_SPEC_TCP, next_number(&text)));
}

static void
print_frames(void)
{
	puts("ready");
	while (!fflush(stdout)) {
		struct ibv_wc wc = next_completion();
		const struct queue *queue = &queues[wc.wr_id / DEPTH];

		NEED(wc.status == IBV_WC_SUCCESS && wc.opcode == IBV_WC_RECV);
		NEED(wc.qp_num == (queue->wq ? queue->wq->wq_num : queue->qp->qp_num));
		printf("%d %d %d ", queue->flow, queue->index, !!(wc.wc_flags & IBV_WC_IP_CSUM_OK));
		for (uint32_t i = 0; i < wc.byte_len; i++)
			printf("%02x", memory[wc.wr_id][i]);
		putchar('\n');
		post_receive(wc.wr_id);
	}
}

static void
check_objects(void)
{
	const struct ibv_flow_attr plain = {0}, egress = {.flags = IBV_FLOW_ATTR_FLAGS_EGRESS};
	struct ibv_rwq_ind_table *table;
	struct ibv_qp *qp = new_rss_qp(0, &table);
	struct ibv_flow *flow = new_flow(qp, plain, IBV_FLOW_SPEC_UDP, 9);
	struct ibv_wq *wq = queues[0].wq;

	NEED(flow);
	NEED(!new_flow(qp, egress, IBV_FLOW_SPEC_UDP, 9) && errno == EOPNOTSUPP);
	NEED(!new_flow(qp, plain, IBV_FLOW_SPEC_GRE, 9) && errno == EOPNOTSUPP);
	NEED(!new_flow(qp, plain, IBV_FLOW_SPEC_IPV6, 9) && errno == EINVAL);

	NEED(!set_state(wq, IBV_WQS_ERR));
	for (uint64_t slot = 0; slot < DEPTH; slot++) {
		struct ibv_wc wc = next_completion();

		NEED(wc.wr_id == slot && wc.status == IBV_WC_WR_FLUSH_ERR);
	}
	NEED(set_state(wq, IBV_WQS_RDY) == EINVAL);
	NEED(!set_state(wq, IBV_WQS_RESET) && !set_state(wq, IBV_WQS_RDY));

	NEED(ibv_destroy_wq(wq) == EBUSY && ibv_destroy_rwq_ind_table(table) == EBUSY);
	NEED(ibv_destroy_qp(qp) == EBUSY);
	NEED(!ibv_destroy_flow(flow) && !ibv_destroy_qp(qp) && !ibv_destroy_rwq_ind_table(table));
	for (int i = 0; i < queue_count; i++)
		NEED(!ibv_destroy_wq(queues[i].wq));
	NEED(!ibv_destroy_cq(cq) && !ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
	puts("all destroyed");
}

int
main(int argc, char **argv)
{
	NEED(argc > 1);
	context = device_open("crag0");
	NEED(context);
	pd = ibv_alloc_pd(context);
	cq = ibv_create_cq(context, COUNT(memory), NULL, NULL, 0);
	NEED(pd && cq);
	mr = ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE);
	NEED(mr);
	if (!strcmp(argv[1], "send")) {
		struct ibv_qp *qp = new_qp();

		for (int i = 2; i < argc; i++)
			send_request(qp, argv[i], i % 2);
	} else if (!strcmp(argv[1], "receive")) {
		for (int i = 2; i < argc; i++)
			add_flow(i - 2, argv[i]);
		print_frames();
	} else {
		check_objects();
	}
	return 0;
}
