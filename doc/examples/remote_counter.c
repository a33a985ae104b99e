/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A masked atomic between two hosts, on a connection that librdmacm makes. See cragdv_enable_qp(3).
 *
 *   remote_counter serve ADDRESS PORT
 *   remote_counter add ADDRESS PORT
 */
#include <inttypes.h>

#include <rdma/rdma_cma.h>

#include "loopback.h"

struct place {
	uint64_t addr;
	uint32_t rkey;
};

static uint64_t word;

static struct ibv_mr *
register_word(struct rdma_cm_id *id)
{
	struct ibv_mr *mr = ibv_reg_mr(id->pd, &word, sizeof(word),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);

	CHECK(mr);
	return mr;
}

static void
serve(struct rdma_cm_id *listener)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	word = 0x01ff;
	CHECK(!rdma_listen(listener, 1));
	puts("listening");
	fflush(stdout);
	CHECK(!rdma_get_request(listener, &id));

	struct place place = {(uintptr_t)&word, register_word(id)->rkey};

	CHECK(!rdma_accept(
		id, &(struct rdma_conn_param){&place, sizeof(place), .responder_resources = 1}));
	/* The next event is the client's disconnection. */
	CHECK(!rdma_get_cm_event(id->channel, &event));
	printf("the counters are %04" PRIx64 "\n", word);
}

static void
add(struct rdma_cm_id *id)
{
	struct cragdv_qp_attr attr;
	struct place place;

	CHECK(!rdma_connect(id, NULL));
	memcpy(&place, id->event->param.conn.private_data, sizeof(place));
	CHECK(!cragdv_query_qp(id->qp, &attr, sizeof(attr)));
	if (!(attr.enabled & CRAGDV_CAP_MASKED_ATOMICS))
		errx(1, "the peer has no masked atomics");

	struct cragdv_masked_atomic wr = {
		.opcode = CRAGDV_MASKED_FETCH_AND_ADD,
		.send_flags = IBV_SEND_SIGNALED,
		.remote_addr = place.addr,
		.rkey = place.rkey,
		.result = {(uintptr_t)&word, sizeof(word), register_word(id)->lkey},
		.fetch_add = {.add = 0x0101, .field_tops = 0x8080},
	};

	CHECK(!cragdv_post_masked_atomic(id->qp, &wr));
	expect(id->qp, IBV_WC_SUCCESS);
	printf("the counters were %04" PRIx64 "\n", word);
	CHECK(!rdma_disconnect(id));
}

int
main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: remote_counter serve|add ADDRESS PORT");

	bool serves = !strcmp(argv[1], "serve");
	struct rdma_addrinfo hints = {.ai_flags = serves ? RAI_PASSIVE : 0,
				      .ai_port_space = RDMA_PS_TCP};
	struct ibv_qp_init_attr init = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
	struct rdma_addrinfo *address;
	struct rdma_cm_id *id;

	CHECK(!rdma_getaddrinfo(argv[2], argv[3], &hints, &address));
	CHECK(!rdma_create_ep(&id, address, NULL, &init));
	if (serves)
		serve(id);
	else
		add(id);
	return 0;
}
