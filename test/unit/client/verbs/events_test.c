/* SPDX-License-Identifier: BSD-3-Clause */
/* Events, the daemon's death, and fork. */
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static void
raise_async(enum ibv_event_type type, enum crag_kind kind, uint32_t handle)
{
	struct crag_async_event event = {.type = type, .kind = kind, .handle = handle};

	cr_assert_eq(write(fake.events, &event, sizeof(event)), sizeof(event));
}

static void
raise_completion(uint32_t handle)
{
	for (int i = 0; i < FAKE_OBJECTS; i++)
		if (fake.objects[i].channel)
			cr_assert_eq(write(fake.objects[i].channel, &handle, sizeof(handle)),
				     sizeof(handle));
}

static void
expect_cq_event(void)
{
	struct ibv_cq *cq;
	void *context;

	cr_assert_eq(ibv_get_cq_event(f.channel, &cq, &context), 0);
	cr_assert(cq == f.cq && context == &f);
	ibv_ack_cq_events(cq, 1);
}

/* Returns errno, or NULL after an event. */
static void *
await_cq_event(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	return ibv_get_cq_event(channel, &cq, &context) ? (void *)(intptr_t)errno : NULL;
}

SUITE(events);

Test(events, a_channel_skips_destroyed_cqs_and_honours_nonblocking)
{
	struct ibv_cq *doomed = ibv_create_cq(f.context, 1, NULL, f.channel, 0);

	cr_assert_eq(ibv_req_notify_cq(f.cq, 1), 0);
	cr_assert_eq(fake_cq_shared(f.cq)->arm, CRAG_ARM_SOLICITED);
	raise_completion(doomed->handle);
	raise_completion(f.cq->handle);
	cr_assert_eq(ibv_destroy_cq(doomed), 0);
	expect_cq_event();
	cr_assert_eq(fcntl(f.channel->fd, F_SETFL, O_NONBLOCK), 0);
	cr_assert_eq((intptr_t)await_cq_event(f.channel), EAGAIN);
}

static void *
destroy_qp(void *qp)
{
	return (void *)(intptr_t)ibv_destroy_qp(qp);
}

Test(events, destroying_waits_for_the_acknowledgement)
{
	struct ibv_async_event event;
	pthread_t thread;
	void *result;

	raise_async(IBV_EVENT_COMM_EST, CRAG_KIND_QP, f.qp->handle + (1 << CRAG_HANDLE_INDEX_BITS));
	raise_async(IBV_EVENT_QP_FATAL, CRAG_KIND_QP, f.qp->handle);
	cr_assert_eq(ibv_get_async_event(f.context, &event), 0);
	cr_assert(event.event_type == IBV_EVENT_QP_FATAL && event.element.qp == f.qp);

	cr_assert_eq(pthread_create(&thread, NULL, destroy_qp, f.qp), 0);
	while (!fake.destroyed)
		usleep(1000);
	usleep(20000);
	cr_assert_eq(pthread_tryjoin_np(thread, NULL), EBUSY);
	ibv_ack_async_event(&event);
	cr_assert(!pthread_join(thread, &result) && !result);
	f.qp = NULL;
}

Test(events, a_port_event_names_the_port)
{
	struct ibv_async_event event;

	raise_async(IBV_EVENT_PORT_ERR, CRAG_KIND_NONE, 0);
	cr_assert_eq(ibv_get_async_event(f.context, &event), 0);
	cr_assert(event.event_type == IBV_EVENT_PORT_ERR && event.element.port_num == 1);
	ibv_ack_async_event(&event);
}

Test(events, the_daemons_death_is_told_once_on_each_path)
{
	struct ibv_async_event event;

	cr_assert_eq(ibv_req_notify_cq(f.cq, 0), 0);
	fake_stop();
	cr_assert_eq(ibv_get_async_event(f.context, &event), 0);
	cr_assert_eq(event.event_type, IBV_EVENT_DEVICE_FATAL);
	cr_assert(ibv_get_async_event(f.context, &event) == -1 && errno == ENODEV);
	expect_cq_event();
	cr_assert_eq(ibv_req_notify_cq(f.cq, 0), 0);
	cr_assert_eq((intptr_t)await_cq_event(f.channel), ENODEV);
	cr_assert(!ibv_alloc_pd(f.context) && errno == ENODEV);
}

Test(events, after_the_daemons_death_polling_drains_and_then_flushes)
{
	struct ibv_qp *shares = ready_srq_qp();

	for (int i = 0; i < 3; i++)
		cr_assert_eq(post_send(f.qp, i), 0);
	complete_send(f.qp, 0);
	fake_stop();
	for (int i = 0; i < 3; i++)
		expect_completion(i, i ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
	cr_assert_eq(post_receive(f.qp, 8), 0);
	cr_assert_eq(expect_completion(8, IBV_WC_WR_FLUSH_ERR).qp_num, f.qp->qp_num);
	cr_assert_eq(post_receive(shares, 9), 0);
	expect_completion(9, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion();
	cr_assert_eq(ibv_destroy_qp(shares), 0);
}

static bool
child_is_cut_off_but_can_open(void)
{
	struct ibv_wc wc;
	bool cut_off = f.context->cmd_fd < 0 && f.channel->fd < 0 && post_send(f.qp, 1) == EINVAL &&
		       ibv_poll_cq(f.cq, 1, &wc) == 0 && !ibv_destroy_qp(f.qp) &&
		       !ibv_dereg_mr(f.mr) && !ibv_close_device(f.context);
	struct ibv_context *own = open_device();

	return cut_off && own && ibv_alloc_pd(own);
}

Test(events, a_child_leaves_its_parent_alone)
{
	int status;

	cr_assert_eq(post_receive(f.qp, 4), 0);
	complete_receive(f.qp, 0);

	pid_t child = fork();

	if (!child)
		_exit(!child_is_cut_off_but_can_open());
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	cr_assert_eq(fake.destroyed, 0);
	cr_assert_null(fake_send(f.qp, 0));
	expect_completion(4, IBV_WC_SUCCESS);
}
