/* SPDX-License-Identifier: BSD-3-Clause */
/* Objects in use, objects of another owner, and the limits of one object. */
#include <string.h>

#include "api/fixture.h"

SUITE(refusals);

static struct ibv_qp_init_attr
small_qp(void)
{
	struct ibv_cq *cq = new_cq(1);

	return (struct ibv_qp_init_attr){
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};
}

#define HOLDS_PD(create, destroy)                                                                  \
	do {                                                                                       \
		struct ibv_pd *pd = made(ibv_alloc_pd(host.context));                              \
		__auto_type object = made(create);                                                 \
		in_case(#create);                                                                  \
		require_eq(ibv_dealloc_pd(pd), EBUSY);                                             \
		succeeds(destroy(object));                                                         \
		succeeds(ibv_dealloc_pd(pd));                                                      \
	} while (0)

Test(refusals, a_pd_stays_while_anything_belongs_to_it)
{
	struct ibv_qp_init_attr qp = small_qp();
	struct ibv_srq_init_attr srq = {.attr = {.max_wr = 1, .max_sge = 1}};

	HOLDS_PD(ibv_reg_mr(pd, &qp, sizeof(qp), 0), ibv_dereg_mr);
	HOLDS_PD(ibv_alloc_mw(pd, IBV_MW_TYPE_1), ibv_dealloc_mw);
	HOLDS_PD(ibv_create_qp(pd, &qp), ibv_destroy_qp);
	HOLDS_PD(ibv_create_srq(pd, &srq), ibv_destroy_srq);
	HOLDS_PD(new_ah(pd, host.gid), ibv_destroy_ah);
}

Test(refusals, queues_and_channels_stay_and_work_while_they_are_used)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(host.context));
	struct ibv_srq *srq = new_srq(DEPTH);

	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .srq = srq, .recv_cq = made(ibv_create_cq(host.context, 1, NULL, channel, 0)));
	ends_connect(&a, &b);
	require_eq(ibv_destroy_cq(a.send_cq), EBUSY);
	require_eq(ibv_destroy_cq(b.recv_cq), EBUSY);
	require_eq(ibv_destroy_srq(srq), EBUSY);
	require_eq(ibv_destroy_comp_channel(channel), EBUSY);
	expect_working(&a, &b);

	succeeds(ibv_destroy_qp(b.qp));
	succeeds(ibv_destroy_srq(srq));
	succeeds(ibv_destroy_cq(b.recv_cq));
	succeeds(ibv_destroy_comp_channel(channel));
}

/* The other context's objects are made in the same order, so their handles may well be equal. */
Test(refusals, objects_of_another_context_do_not_combine)
{
	struct ibv_context *other = another_context();
	struct ibv_pd *pd = made(ibv_alloc_pd(other));
	struct ibv_qp_init_attr good = small_qp(), sends = good, receives = good, shares = good;
	struct ibv_srq_init_attr srq = {.attr = {.max_wr = 1, .max_sge = 1}};

	new_srq(1);
	made(ibv_create_comp_channel(host.context));
	sends.send_cq = made(ibv_create_cq(other, 1, NULL, NULL, 0));
	receives.recv_cq = sends.send_cq;
	shares.srq = made(ibv_create_srq(pd, &srq));
	refused(ibv_create_qp(host.pd, &sends), EINVAL);
	refused(ibv_create_qp(host.pd, &receives), EINVAL);
	refused(ibv_create_qp(host.pd, &shares), EINVAL);
	refused(ibv_create_qp(pd, &good), EINVAL);
	refused(ibv_create_cq(host.context, 1, NULL, made(ibv_create_comp_channel(other)), 0),
		EINVAL);
	succeeds(ibv_destroy_cq(good.send_cq));
	succeeds(ibv_destroy_cq(sends.send_cq));
}

Test(refusals, an_address_handle_of_another_pd_sends_nothing)
{
	pair_open(IBV_QPT_UD);

	struct work send = work(IBV_WR_SEND, 8);

	send.wr.wr.ud.ah = new_ah(made(ibv_alloc_pd(host.context)), host.gid);
	receive(&b, BUFFER_SIZE);
	if (try_post(&a, send) != EINVAL)
		require(next_completion(a.send_cq).status != IBV_WC_SUCCESS, "it was sent");
	expect_empty(b.recv_cq);
}

Test(refusals, ports_and_tables_end_where_they_say)
{
	struct ibv_port_attr port;
	struct ibv_gid_entry entry;
	union ibv_gid gid;
	__be16 pkey;

	require_eq(ibv_query_port(host.context, 0, &port), EINVAL);
	require_eq(ibv_query_port(host.context, host.limits.phys_port_cnt + 1, &port), EINVAL);
	succeeds(ibv_query_port(host.context, PORT, &port));
	require_eq(ibv_query_gid(host.context, PORT, port.gid_tbl_len, &gid), -1);
	require_eq(ibv_query_gid_ex(host.context, PORT, port.gid_tbl_len - 1, &entry, 0), ENODATA);
	require_eq(ibv_query_gid_ex(host.context, PORT, host.gid_index, &entry, 1), EINVAL);
	succeeds(ibv_query_gid_ex(host.context, PORT, host.gid_index, &entry, 0));
	require_eq(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
	require_eq(memcmp(&entry.gid, &host.gid, sizeof(gid)), 0);
	require_eq(ibv_query_pkey(host.context, PORT, port.pkey_tbl_len, &pkey), -1);
	succeeds(ibv_query_pkey(host.context, PORT, 0, &pkey));
	require_eq(pkey, 0xffff);
}

Test(refusals, a_list_is_posted_up_to_its_first_bad_request)
{
	pair_open(IBV_QPT_RC);

	struct work good = work(IBV_WR_RDMA_WRITE, 8), later = work(IBV_WR_RDMA_WRITE, 100);
	struct ibv_send_wr list[] = {good.wr, good.wr, later.wr}, *bad = NULL;

	for (size_t i = 0; i < COUNT(list); i++) {
		list[i].sg_list = i ? &later.sge : &good.sge;
		list[i].next = i + 1 < COUNT(list) ? &list[i + 1] : NULL;
	}
	list[1].opcode = IBV_WR_TSO;
	require_eq(ibv_post_send(a.qp, list, &bad), EINVAL);
	require_eq(bad - list, 1);
	expect_send(&a, IBV_WC_SUCCESS);
	expect_empty(a.send_cq);
	expect_copied(&a, &b, 0, 8);
}

Test(refusals, what_the_device_lacks_is_neither_advertised_nor_done)
{
	struct ibv_context *context = host.context;
	struct ibv_qp_attr path = {.path_mig_state = IBV_MIG_REARM};
	struct ibv_srq *srq = new_srq(1);
	struct ibv_ops_wr *bad;

	pair_open(IBV_QPT_RC);
	require_eq(host.extended.max_dm_size, 0);
	refused(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){.length = 8}), EOPNOTSUPP);
	refused(ibv_alloc_null_mr(host.pd), EOPNOTSUPP);
	refused(ibv_import_pd(context, host.pd->handle), EOPNOTSUPP);
	refused(ibv_import_mr(host.pd, a.mr->handle), EOPNOTSUPP);
	refused(ibv_import_dm(context, 1), EOPNOTSUPP);

	refused(ibv_create_flow(a.qp, &(struct ibv_flow_attr){0}), EOPNOTSUPP);
	refused(ibv_create_counters(context, &(struct ibv_counters_init_attr){0}), EOPNOTSUPP);

	require_eq(host.extended.tm_caps.max_num_tags, 0);
	require_eq(ibv_post_srq_ops(srq, &(struct ibv_ops_wr){0}, &bad), EOPNOTSUPP);
	require_eq(host.limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE, 0);
	require_eq(ibv_modify_srq(srq, &(struct ibv_srq_attr){.max_wr = 2}, IBV_SRQ_MAX_WR),
		   EINVAL);

	require_eq(host.extended.cq_mod_caps.max_cq_count, 0);
	require_eq(ibv_modify_cq(a.send_cq, &(struct ibv_modify_cq_attr){0}), EOPNOTSUPP);
	require_eq(host.extended.packet_pacing_caps.supported_qpts, 0);
	require_eq(ibv_modify_qp_rate_limit(a.qp, &(struct ibv_qp_rate_limit_attr){0}), EOPNOTSUPP);
	require_eq(host.limits.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG, 0);
	require_eq(ibv_modify_qp(a.qp, &path, IBV_QP_PATH_MIG_STATE), EOPNOTSUPP);
	require_eq(ibv_set_ece(a.qp, &(struct ibv_ece){0}), EOPNOTSUPP);
	expect_working(&a, &b);
}

SUITE(limits);

#define MAX_INLINE 256

#define REFUSES_CAP(field, limit)                                                                  \
	do {                                                                                       \
		struct ibv_qp_init_attr init = small_qp();                                         \
		init.cap.field = (limit) + 1;                                                      \
		in_case(#field);                                                                   \
		refused(ibv_create_qp(host.pd, &init), EINVAL);                                    \
	} while (0)

Test(limits, one_past_each_size_is_refused)
{
	struct ibv_srq_init_attr deep = {.attr = {host.limits.max_srq_wr + 1, 1, 0}};
	struct ibv_srq_init_attr wide = {.attr = {1, host.limits.max_srq_sge + 1, 0}};

	refused(ibv_create_srq(host.pd, &deep), EINVAL);
	refused(ibv_create_srq(host.pd, &wide), EINVAL);
	refused(ibv_create_cq(host.context, 0, NULL, NULL, 0), EINVAL);
	refused(ibv_create_cq(host.context, host.limits.max_cqe + 1, NULL, NULL, 0), EINVAL);
	refused(ibv_create_cq(host.context, 1, NULL, NULL, host.context->num_comp_vectors), EINVAL);
	REFUSES_CAP(max_send_wr, host.limits.max_qp_wr);
	REFUSES_CAP(max_recv_wr, host.limits.max_qp_wr);
	REFUSES_CAP(max_send_sge, host.limits.max_sge);
	REFUSES_CAP(max_recv_sge, host.limits.max_sge);
	REFUSES_CAP(max_inline_data, MAX_INLINE);
}

/* Fills the send queue of `a`, then the receive queue of `b`, and lets them run. */
static void
expect_queues_hold(int depth)
{
	ends_connect(&a, &b);
	for (int i = 0; i < depth; i++)
		post(&a, work(IBV_WR_SEND, 8));
	require_eq(try_post(&a, work(IBV_WR_SEND, 8)), ENOMEM);
	for (int i = 0; i < depth; i++)
		receive(&b, 8);
	require_eq(try_receive(&b, piece_of(&b, 0, 8)), ENOMEM);
	for (int i = 0; i < depth; i++) {
		expect_send(&a, IBV_WC_SUCCESS);
		expect_receive(&b, IBV_WC_SUCCESS);
	}
	expect_working(&a, &b);
}

Test(limits, the_deepest_queues_hold_that_many_requests_and_no_more)
{
	int depth = host.limits.max_qp_wr;

	OPEN(&a, .send_cq = new_cq(depth), .cap.max_send_wr = depth);
	OPEN(&b, .recv_cq = new_cq(depth), .cap.max_recv_wr = depth);
	expect_queues_hold(depth);
}

Test(limits, so_does_the_deepest_shared_queue)
{
	int depth = host.limits.max_srq_wr;

	OPEN(&a, .send_cq = new_cq(depth), .cap.max_send_wr = depth);
	OPEN(&b, .recv_cq = new_cq(depth), .srq = new_srq(depth));
	expect_queues_hold(depth);
}

Test(limits, the_largest_cq_holds_that_many_completions)
{
	const int depth = host.limits.max_qp_wr, qps = host.limits.max_cqe / depth;
	struct ibv_cq *cq = new_cq(host.limits.max_cqe);

	for (int i = 0; i < qps; i++) {
		OPEN(&a, .recv_cq = cq, .cap.max_recv_wr = depth);
		ends_connect(&a, &a);
		for (int j = 0; j < depth; j++)
			receive(&a, 8);
		succeeds(move_to(a.qp, IBV_QPS_ERR));
	}
	let_device_run();
	for (int i = 0; i < qps * depth; i++)
		require_eq(next_completion(cq).status, IBV_WC_WR_FLUSH_ERR);
	require_eq(events_seen(IBV_EVENT_CQ_ERR, cq), 0);
}

Test(limits, the_longest_lists_and_inline_data_work_and_one_more_is_refused)
{
	const int most = host.limits.max_sge;
	struct ibv_sge from[most + 1], to[most + 1];
	struct ibv_recv_wr scatter = {.sg_list = to, .num_sge = most + 1}, *bad;

	OPEN(&a, .cap.max_send_sge = most, .cap.max_inline_data = MAX_INLINE);
	OPEN(&b, .cap.max_recv_sge = most);
	ends_connect(&a, &b);
	for (int i = 0; i <= most; i++) {
		from[i] = piece_of(&a, i, 1);
		to[i] = piece_of(&b, i, 1);
	}

	struct work gather = work(IBV_WR_SEND, 0);
	struct work inlined = work(IBV_WR_RDMA_WRITE, a.cap.max_inline_data + 1);

	gather.wr.sg_list = from;
	gather.wr.num_sge = most + 1;
	inlined.wr.send_flags |= IBV_SEND_INLINE;
	require(ibv_post_recv(b.qp, &scatter, &bad), "too many pieces were accepted");
	require(try_post(&a, gather), "too many pieces were accepted");
	require(try_post(&a, inlined), "too much inline data was accepted");

	scatter.num_sge--;
	gather.wr.num_sge--;
	inlined.sge.length--;
	succeeds(ibv_post_recv(b.qp, &scatter, &bad));
	perform(gather, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, most);
	perform(inlined, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, inlined.sge.length);
}

Test(limits, a_message_longer_than_the_ports_limit_sends_nothing)
{
	struct ibv_port_attr port;
	struct memory large;

	succeeds(ibv_query_port(host.context, PORT, &port));
	succeeds(memory_open(&large, MEMORY_HEAP, port.max_msg_sz + 1ul));
	pair_open(IBV_QPT_RC);

	struct work send = work(IBV_WR_SEND, port.max_msg_sz + 1);

	send.sge.addr = (uintptr_t)large.bytes;
	send.sge.lkey = made(ibv_reg_mr(host.pd, large.bytes, large.size, 0))->lkey;
	receive(&b, BUFFER_SIZE);
	if (try_post(&a, send) != EINVAL)
		expect_send(&a, IBV_WC_LOC_LEN_ERR);
	expect_empty(b.recv_cq);
	expect_untouched(&b);
}

/* Every piece names the same bytes, which spares the test two gigabytes. */
Test(limits, the_longest_message_arrives)
{
	const int pieces = host.limits.max_sge;
	struct ibv_sge from[pieces], to[pieces];
	struct ibv_recv_wr scatter = {.sg_list = to, .num_sge = pieces}, *bad;
	struct ibv_port_attr port;
	struct memory large;

	succeeds(ibv_query_port(host.context, PORT, &port));

	const uint32_t length = port.max_msg_sz / pieces;

	succeeds(memory_open(&large, MEMORY_MEMFD, 2ul * length));
	OPEN(&a, .cap.max_send_sge = pieces);
	OPEN(&b, .cap.max_recv_sge = pieces);
	ends_connect(&a, &b);
	pattern_fill(large.bytes, length, a.pattern, 0);

	uint32_t key = made(ibv_reg_mr(host.pd, large.bytes, large.size, ACCESS_ALL))->lkey;
	struct work send = work(IBV_WR_SEND, 0);

	for (int i = 0; i < pieces; i++) {
		from[i] = (struct ibv_sge){(uintptr_t)large.bytes, length, key};
		to[i] = (struct ibv_sge){(uintptr_t)large.bytes + length, length, key};
	}
	send.wr.sg_list = from;
	send.wr.num_sge = pieces;
	succeeds(ibv_post_recv(b.qp, &scatter, &bad));
	perform(send, IBV_WC_SUCCESS);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, port.max_msg_sz);
	expect_bytes(large.bytes + length, length, a.pattern, 0);
}

static void
most_reads(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->max_rd_atomic = host.limits.max_qp_init_rd_atom;
	of_b->max_dest_rd_atomic = host.limits.max_qp_rd_atom;
}

Test(limits, the_most_reads_in_flight_work)
{
	const int count = 2 * host.limits.max_qp_init_rd_atom;

	OPEN(&a, .send_cq = new_cq(count), .cap.max_send_wr = count);
	OPEN(&b, .qp_type = IBV_QPT_RC);
	pair_connect_with(most_reads);
	for (int i = 0; i < count; i++)
		post(&a, work(IBV_WR_RDMA_READ, 8 * (i + 1)));
	for (int i = 0; i < count; i++)
		expect_send(&a, IBV_WC_SUCCESS);
	expect_copied(&b, &a, 0, 8 * count);
}

Test(limits, an_unsignalled_slot_is_free_once_a_later_completion_is_polled)
{
	pair_open(IBV_QPT_RC);

	struct work silent = work(IBV_WR_RDMA_WRITE, 8);

	silent.wr.send_flags = 0;
	for (int round = 0; round < 3; round++) {
		for (uint32_t i = 1; i < a.cap.max_send_wr; i++)
			post(&a, silent);
		a.sends_seen = a.sends_posted;
		post(&a, work(IBV_WR_RDMA_WRITE, 8));
		let_device_run();
		require_eq(try_post(&a, silent), ENOMEM);
		expect_send(&a, IBV_WC_SUCCESS);
	}
}
