/* SPDX-License-Identifier: BSD-3-Clause */
/* Two threads that meet inside the library, in an order that the test forces. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"

#define USER_EVENT 18

SUITE(races);

static pthread_t other;
static atomic_int other_tid;
static _Thread_local void (*before_next_request)(void);

/* The library sends its requests to the daemon with this. */
ssize_t
sendmsg(int fd, const struct msghdr *message, int flags)
{
	void (*hook)(void) = before_next_request;

	before_next_request = NULL;
	if (hook)
		hook();
	return syscall(SYS_sendmsg, fd, message, flags);
}

static bool
other_is_in(long call)
{
	char path[64], text[32] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", other_tid);

	FILE *file = made(fopen(path, "r"));
	bool was_read = fgets(text, sizeof(text), file);

	fclose(file);
	return was_read && strtol(text, NULL, 10) == call;
}

static void
start_other(void *(*job)(void *), void *argument, long until_in_call)
{
	succeeds(pthread_create(&other, NULL, job, argument));
	eventually(other_tid && other_is_in(until_in_call));
}

static intptr_t
result_of_other(void)
{
	void *result;

	eventually(!pthread_tryjoin_np(other, &result));
	return (intptr_t)result;
}

static void *
take_event(void *channel)
{
	struct rdma_cm_event *event;

	other_tid = gettid();
	succeeds(rdma_get_cm_event(channel, &event));

	intptr_t type = event->event;

	succeeds(rdma_ack_cm_event(event));
	return (void *)type;
}

static void
ask_for_the_event(void)
{
	start_other(take_event, calling, SYS_futex);
}

Test(races, a_thread_that_saw_disconnected_gets_it_while_the_id_is_destroyed)
{
	struct pair pair = pair_connected();

	succeeds(rdma_disconnect(pair.client));
	expect(serving, DISCONNECTED);
	succeeds(rdma_disconnect(pair.server));
	eventually(has_event(calling));
	rdma_destroy_qp(pair.client);
	before_next_request = ask_for_the_event;
	succeeds(rdma_destroy_id(pair.client));
	require_eq(result_of_other(), RDMA_CM_EVENT_DISCONNECTED);
	require(!has_event(calling), "an event has outlived its id");
}

static int
write_event(struct rdma_cm_id *id)
{
	int (*call)(struct rdma_cm_id *, int, int, uint64_t) =
		made(dlsym(RTLD_DEFAULT, "rdma_write_cm_event"));

	return call(id, USER_EVENT, 0, 0);
}

Test(races, a_written_event_wakes_a_thread_that_waits_on_a_synchronous_id)
{
	struct rdma_cm_id *id = new_id(NULL, RDMA_PS_TCP);

	start_other(take_event, id->channel, SYS_ppoll);
	succeeds(write_event(id));
	require_eq(result_of_other(), USER_EVENT);
}

static void *
destroy(void *id)
{
	other_tid = gettid();
	return (void *)(intptr_t)rdma_destroy_id(id);
}

Test(races, an_id_that_is_being_destroyed_takes_no_event)
{
	struct rdma_cm_id *id = new_id(calling, RDMA_PS_TCP);
	struct rdma_cm_event *event;

	succeeds(write_event(id));
	succeeds(rdma_get_cm_event(calling, &event));
	start_other(destroy, id, SYS_futex);
	fails(write_event(id), EINVAL);
	succeeds(rdma_ack_cm_event(event));
	require_eq(result_of_other(), 0);
}

Test(races, a_thread_that_asks_just_after_the_channel_was_destroyed_waits)
{
	rdma_destroy_event_channel(calling);
	start_other(take_event, calling, SYS_ppoll);
}
