/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues, and XRC, which shares them between processes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/fixture.h"

SUITE(srq);

static struct ibv_srq *
open_with_srq(void)
{
	struct ibv_srq *srq = new_srq(DEPTH);

	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .srq = srq);
	ends_connect(&a, &b);
	return srq;
}

static struct ibv_srq_attr
query_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	succeeds(ibv_query_srq(srq, &attr));
	return attr;
}

static int
arm(struct ibv_srq *srq, uint32_t limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = limit}, IBV_SRQ_LIMIT);
}

static void
consume(int count)
{
	while (count--) {
		perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
		require_eq(expect_receive(&b, IBV_WC_SUCCESS).qp_num, b.qp->qp_num);
	}
	let_device_run();
}

Test(srq, the_limit_event_fires_once_and_strictly_below_the_limit)
{
	struct ibv_srq *srq = open_with_srq();

	for (int i = 0; i < 8; i++)
		receive(&b, 8);
	succeeds(arm(srq, 4));
	consume(4);
	require_eq(events_seen(IBV_EVENT_SRQ_LIMIT_REACHED, srq), 0);
	require_eq(query_srq(srq).srq_limit, 4);
	consume(1);
	expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	require_eq(query_srq(srq).srq_limit, 0);
	consume(3);
	require_eq(events_seen(IBV_EVENT_SRQ_LIMIT_REACHED, srq), 1);
}

Test(srq, a_failing_qp_announces_its_last_request_and_leaves_the_rest_to_others)
{
	struct ibv_srq *srq = open_with_srq();

	receive(&b, 8);
	succeeds(move_to(b.qp, IBV_QPS_ERR));
	expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, b.qp);
	expect_empty(b.recv_cq);
	succeeds(ibv_destroy_qp(b.qp));

	OPEN(&a, .qp_type = IBV_QPT_RC);
	OPEN(&b, .srq = srq);
	ends_connect(&a, &b);
	consume(1);
}

Test(srq, an_empty_queue_makes_the_sender_wait)
{
	open_with_srq();
	post(&a, work(IBV_WR_SEND, LONG_MESSAGE));
	expect_empty(a.send_cq);
	receive(&b, LONG_MESSAGE);
	expect_receive(&b, IBV_WC_SUCCESS);
	expect_copied(&a, &b, 0, LONG_MESSAGE);
}

Test(srq, serves_datagrams)
{
	OPEN(&a, .qp_type = IBV_QPT_UD);
	OPEN(&b, .qp_type = IBV_QPT_UD, .srq = new_srq(DEPTH));
	ends_connect(&a, &b);
	expect_working(&a, &b);
}

Test(srq, refuses_a_request_too_many_a_limit_too_high_and_posts_to_its_qps)
{
	struct ibv_srq *srq = open_with_srq();
	uint32_t room = query_srq(srq).max_wr;
	struct ibv_recv_wr direct = {0}, *bad;

	require_eq(arm(srq, room + 1), EINVAL);
	require_eq(ibv_post_recv(b.qp, &direct, &bad), EINVAL);
	for (uint32_t i = 0; i < room; i++)
		receive(&b, 8);
	require_eq(try_receive(&b, piece_of(&b, 0, 8)), ENOMEM);
	consume(1);
	receive(&b, 8);
	consume((int)room);
}

SUITE(xrc);

/* An XRC SRQ, which puts its one receive into the buffer of `end`. */
struct inbox {
	struct end end;
	struct ibv_srq *srq;
	uint32_t number;
};

static struct ibv_qp *target;
static int domain_file, helper_socket;

static struct inbox
inbox_open(struct ibv_xrcd *xrcd)
{
	struct inbox inbox;

	OPEN(&inbox.end, .pd = made(ibv_alloc_pd(host.context)));
	inbox.srq = made(xrc_srq_create(inbox.end.qp->pd, xrcd, inbox.end.recv_cq,
					(struct ibv_srq_attr){.max_wr = DEPTH, .max_sge = 1}));
	succeeds(ibv_get_srq_num(inbox.srq, &inbox.number));

	struct ibv_sge piece = piece_of(&inbox.end, 0, BUFFER_SIZE);
	struct ibv_recv_wr wr = {.sg_list = &piece, .num_sge = 1}, *bad;

	succeeds(ibv_post_srq_recv(inbox.srq, &wr, &bad));
	return inbox;
}

/* Joins `a` to a new target QP. */
static void
xrc_connect(struct ibv_xrcd *xrcd)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd};

	target = made(ibv_create_qp_ex(host.context, &init));
	OPEN(&a, .qp_type = IBV_QPT_XRC_SEND);
	succeeds(qp_raise(target, attributes_toward(&a), IBV_QPS_RTR));
	succeeds(qp_raise(a.qp, qp_attributes(host.gid_index, host.gid, target->qp_num),
			  IBV_QPS_RTS));
}

static struct work
through(uint32_t srqn, enum ibv_wr_opcode opcode, const struct end *to)
{
	struct work request = work_between(&a, to, opcode, LONG_MESSAGE);

	request.wr.qp_type.xrc.remote_srqn = srqn;
	return request;
}

static void
expect_delivery(struct inbox *inbox)
{
	require_eq(expect_receive(&inbox->end, IBV_WC_SUCCESS).byte_len, LONG_MESSAGE);
	expect_copied(&a, &inbox->end, 0, LONG_MESSAGE);
}

static struct ibv_xrcd *
private_domain(void)
{
	return made(xrcd_open(host.context, -1, O_CREAT));
}

static struct ibv_qp *
open_target(struct ibv_xrcd *xrcd, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(host.context, &attr);
}

Test(xrc, a_file_that_is_only_named_gives_no_domain)
{
	errno = 0;
	cr_assert_null(xrcd_open(host.context, open("/", O_PATH), O_CREAT));
	require_eq(errno, EBADF);
}

Test(xrc, a_domain_does_not_keep_its_file_open)
{
	int ends[2];
	char byte;

	succeeds(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	cr_assert_not_null(xrcd_open(host.context, ends[0], O_CREAT));
	cr_assert_null(xrcd_open(host.context, ends[0], O_CREAT | O_EXCL));
	close(ends[0]);
	eventually(read(ends[1], &byte, 1) == 0);
}

Test(xrc, the_sender_picks_the_queue_and_with_it_the_pd)
{
	struct ibv_xrcd *xrcd = private_domain();
	struct inbox one = inbox_open(xrcd), other = inbox_open(xrcd);

	xrc_connect(xrcd);
	perform(through(other.number, IBV_WR_SEND, &a), IBV_WC_SUCCESS);
	expect_delivery(&other);
	expect_empty(one.end.recv_cq);
	perform(through(other.number, IBV_WR_RDMA_WRITE, &other.end), IBV_WC_SUCCESS);
	perform(through(other.number, IBV_WR_RDMA_WRITE, &one.end), IBV_WC_REM_ACCESS_ERR);
	expect_untouched(&one.end);
}

Test(xrc, nothing_of_another_domain_can_be_reached)
{
	struct ibv_xrcd *other = private_domain();
	struct inbox foreign = inbox_open(other);

	xrc_connect(private_domain());
	refused(open_target(other, target->qp_num), EINVAL);
	perform(through(foreign.number, IBV_WR_SEND, &a), IBV_WC_REM_INV_REQ_ERR);
	expect_untouched(&foreign.end);
}

Test(xrc, a_domain_opens_like_a_file_and_closes_only_when_unused)
{
	int fd = fileno(made(tmpfile()));

	require(!xrcd_open(host.context, fd, 0), "a domain that nobody made was opened");

	struct ibv_xrcd *xrcd = made(xrcd_open(host.context, fd, O_CREAT | O_EXCL));
	struct inbox inbox = inbox_open(xrcd);

	require(!xrcd_open(host.context, fd, O_CREAT | O_EXCL), "O_EXCL was ignored");
	require_eq(ibv_close_xrcd(xrcd), EBUSY);
	succeeds(ibv_destroy_srq(inbox.srq));
	succeeds(ibv_close_xrcd(xrcd));
}

static void
receive_in_another_process(void)
{
	uint32_t qpn = target->qp_num;

	host_open();

	struct ibv_xrcd *xrcd = made(xrcd_open(host.context, domain_file, 0));
	struct ibv_qp *shared = made(open_target(xrcd, qpn));
	struct inbox inbox = inbox_open(xrcd);

	require_eq(shared->qp_num, qpn);
	require_eq(write(helper_socket, &inbox.number, sizeof(inbox.number)), sizeof(inbox.number));
	expect_delivery(&inbox);
	succeeds(ibv_destroy_qp(shared));
}

Test(xrc, a_target_that_another_process_opened_outlives_its_creators_handle)
{
	int sockets[2];
	uint32_t srqn;

	domain_file = fileno(made(tmpfile()));
	xrc_connect(made(xrcd_open(host.context, domain_file, O_CREAT)));
	succeeds(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	helper_socket = sockets[1];

	pid_t helper = helper_start(receive_in_another_process);

	close(helper_socket);
	require_eq(read(sockets[0], &srqn, sizeof(srqn)), sizeof(srqn));
	succeeds(ibv_destroy_qp(target));
	perform(through(srqn, IBV_WR_SEND, &a), IBV_WC_SUCCESS);
	helper_join(helper);
}
