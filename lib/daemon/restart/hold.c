/* SPDX-License-Identifier: BSD-3-Clause */
/* Has the control threads take steps for the restart's thread, and keeps them and their engines
 * still. */
#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/reload/reload.h"
#include "daemon/restart/private.h"

#define PATIENCE_SECONDS 5

enum grip {
	LOOSE,
	CLIENTS,
	ENGINES
};

static struct {
	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	struct member {
		struct crag_device *device;
		struct crag_source call;
		bool is_called;
		enum grip grip; /* that it has reached */
	} members[CRAG_MAX_DEVICES];
	unsigned int count;
	device_step *step;
	void *argument;
	unsigned int stepping;
	enum grip grip;
} hold = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* With the lock held. */
static void
stay(struct member *member, enum grip grip)
{
	member->grip = grip;
	pthread_cond_broadcast(&hold.changed);
	while (grip && hold.grip == grip)
		pthread_cond_wait(&hold.changed, &hold.lock);
}

static int
stay_with_engines(void *member)
{
	pthread_mutex_lock(&hold.lock);
	stay(member, ENGINES);
	pthread_mutex_unlock(&hold.lock);
	return 0;
}

static void
on_call(struct crag_source *source)
{
	struct member *member = CRAG_CONTAINER(source, struct member, call);
	eventfd_t count;

	eventfd_read(source->fd, &count);
	pthread_mutex_lock(&hold.lock);
	if (member->is_called) {
		member->is_called = false;
		hold.stepping++;
		pthread_mutex_unlock(&hold.lock);
		hold.step(member->device, hold.argument);
		pthread_mutex_lock(&hold.lock);
		hold.stepping--;
		stay(member, hold.grip);
	}
	if (member->grip && hold.grip == ENGINES) {
		pthread_mutex_unlock(&hold.lock);
		crag_engines_hold(member->device->engines, stay_with_engines, member);
		pthread_mutex_lock(&hold.lock);
	}
	stay(member, LOOSE);
	pthread_mutex_unlock(&hold.lock);
}

static bool
any_is_called(void)
{
	for (unsigned int i = 0; i < hold.count; i++)
		if (hold.members[i].is_called)
			return true;
	return false;
}

/* A control thread that has ended never answers. */
static bool
call(device_step *step, void *argument, enum grip grip)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	pthread_mutex_lock(&hold.lock);
	hold.step = step;
	hold.argument = argument;
	hold.grip = grip;
	for (unsigned int i = 0; i < hold.count; i++) {
		hold.members[i].is_called = true;
		eventfd_write(hold.members[i].call.fd, 1);
	}
	while (any_is_called() &&
	       !pthread_cond_clockwait(&hold.changed, &hold.lock, CLOCK_MONOTONIC, &deadline))
		;

	bool answered = !any_is_called();

	for (unsigned int i = 0; i < hold.count; i++)
		hold.members[i].is_called = false;
	while (hold.stepping)
		pthread_cond_wait(&hold.changed, &hold.lock);
	pthread_mutex_unlock(&hold.lock);
	return answered;
}

bool
crag_hold_call(device_step *step, void *argument)
{
	return call(step, argument, LOOSE);
}

bool
crag_hold_clients(device_step *step, void *argument)
{
	return call(step, argument, CLIENTS);
}

static void
change_grip(enum grip grip)
{
	pthread_mutex_lock(&hold.lock);
	hold.grip = grip;
	pthread_cond_broadcast(&hold.changed);
	for (unsigned int i = 0; i < hold.count; i++)
		while (hold.members[i].grip != grip)
			pthread_cond_wait(&hold.changed, &hold.lock);
	pthread_mutex_unlock(&hold.lock);
}

void
crag_hold_engines(void)
{
	change_grip(ENGINES);
}

void
crag_hold_release(void)
{
	change_grip(LOOSE);
}

unsigned int
crag_hold_device_count(void)
{
	return hold.count;
}

struct crag_device *
crag_hold_device(unsigned int number)
{
	return hold.members[number].device;
}

int
crag_hold_join(struct crag_device *device)
{
	struct member *member = &hold.members[device->plan.number];

	if (!crag_reload_is_enabled())
		return 0;
	hold.count = device->plan.devices;
	member->device = device;
	return crag_source_open(device->loop, &member->call, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				on_call);
}

void
crag_hold_leave(struct crag_device *device)
{
	pthread_mutex_lock(&hold.lock);
	crag_source_close(device->loop, &hold.members[device->plan.number].call);
	pthread_mutex_unlock(&hold.lock);
}
