/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/id.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/session.h"

static LIST_HEAD(, rcm_channel) channels;

int
rcm_channel_create(struct rdma_event_channel **made)
{
	char why[CRAG_WHY_MAX];

	if (rcm_session_open(why) && !rcm_other_devices_exist())
		return vb_refuse(-ENODEV, "no RDMA device to connect with: %s", why);

	struct rcm_channel *channel = malloc(sizeof(*channel));

	if (!channel)
		return -ENOMEM;
	*channel = (struct rcm_channel){
		.rdma.fd = epoll_create1(EPOLL_CLOEXEC), .holds = 1, .removal_fd = -1};
	if (channel->rdma.fd < 0) {
		free(channel);
		return vb_refuse(
			-EMFILE,
			"cannot open a file descriptor for an event channel: raise ulimit -n");
	}
	TAILQ_INIT(&channel->ids);
	LIST_INSERT_HEAD(&channels, channel, link);
	*made = &channel->rdma;
	return 0;
}

int
rcm_channel_watch(struct rcm_channel *channel, int fd)
{
	struct epoll_event readable = {.events = EPOLLIN};

	if (!epoll_ctl(channel->rdma.fd, EPOLL_CTL_ADD, fd, &readable))
		return 0;
	return errno != EEXIST || epoll_ctl(channel->rdma.fd, EPOLL_CTL_MOD, fd, &readable) ? -errno
											    : 0;
}

static void
drop(struct rcm_channel *channel, int *fd)
{
	if (*fd < 0)
		return;
	epoll_ctl(channel->rdma.fd, EPOLL_CTL_DEL, *fd, NULL);
	close(*fd);
	*fd = -1;
}

static void
drop_feeds(struct rcm_channel *channel)
{
	for (struct rcm_feed *feed = channel->feeds; feed < channel->feeds + CRAG_MAX_DEVICES;
	     feed++) {
		if (feed->handle)
			drop(channel, &feed->fd);
		feed->handle = 0;
	}
}

void
rcm_channel_destroy(struct rcm_channel *channel)
{
	struct rcm_id *id;

	for (unsigned int i = 0; i < CRAG_MAX_DEVICES; i++)
		if (channel->feeds[i].handle)
			rcm_session_destroy(i, CRAG_KIND_CM_CHANNEL, channel->feeds[i].handle);
	/* The program may still destroy these, and can do nothing else with them. */
	while ((id = TAILQ_FIRST(&channel->ids))) {
		id->handle = 0;
		rcm_foreign_destroy(id);
		rcm_channel_remove(id);
	}
	rcm_foreign_close_channel(channel);
	drop_feeds(channel);
	close(channel->rdma.fd);
	channel->rdma.fd = -1;
	LIST_REMOVE(channel, link);
	rcm_channel_release(channel);
}

void
rcm_channel_hold(struct rcm_channel *channel)
{
	channel->holds++;
}

void
rcm_channel_release(void *channel)
{
	if (!--((struct rcm_channel *)channel)->holds)
		free(channel);
}

static struct rcm_id *
first_removed(struct rcm_channel *channel)
{
	struct rcm_id *id = TAILQ_FIRST(&channel->ids);

	return id && id->owed_removal ? id : NULL;
}

static void
show_removals(struct rcm_channel *channel)
{
	if (!first_removed(channel)) {
		drop(channel, &channel->removal_fd);
	} else if (channel->removal_fd < 0) {
		channel->removal_fd = eventfd(1, EFD_CLOEXEC);
		rcm_channel_watch(channel, channel->removal_fd);
	}
}

static void
enlist(struct rcm_channel *channel, struct rcm_id *id)
{
	if (id->owed_removal)
		TAILQ_INSERT_HEAD(&channel->ids, id, link);
	else
		TAILQ_INSERT_TAIL(&channel->ids, id, link);
	show_removals(channel);
}

void
rcm_channel_add(struct rcm_channel *channel, struct rcm_id *id)
{
	id->rdma.channel = &channel->rdma;
	enlist(channel, id);
}

void
rcm_channel_remove(struct rcm_id *id)
{
	struct rcm_channel *channel = rcm_channel(id->rdma.channel);

	if (!channel)
		return;
	TAILQ_REMOVE(&channel->ids, id, link);
	id->rdma.channel = NULL;
	show_removals(channel);
}

static void
set_owed_removal(struct rcm_channel *channel, struct rcm_id *id, bool owed)
{
	TAILQ_REMOVE(&channel->ids, id, link);
	id->owed_removal = owed;
	enlist(channel, id);
}

void
rcm_channel_excuse_removal(struct rcm_id *id)
{
	if (id->rdma.channel)
		set_owed_removal(rcm_channel(id->rdma.channel), id, false);
}

struct rcm_id *
rcm_channel_next_removed(struct rcm_channel *channel)
{
	struct rcm_id *id = first_removed(channel);

	if (id)
		set_owed_removal(channel, id, false);
	return id;
}

/*
 * The kernel restarts a wait for an event after a handler with SA_RESTART, but never restarts poll,
 * and does not say which signal came. So the wait ends only if some handler asks for that.
 */
static bool
signals_interrupt(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++) {
		bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				number == SIGFPE || number == SIGABRT;

		if (!is_fault && !sigaction(number, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
		    !(action.sa_flags & SA_RESTART))
			return true;
	}
	return false;
}

/* As on Linux, a thread goes on waiting when another destroys the channel: rping counts on it. */
int
rcm_channel_wait(struct rcm_channel *channel)
{
	struct pollfd watch = {.fd = channel->rdma.fd, .events = POLLIN};
	int flags = watch.fd < 0 ? 0 : fcntl(watch.fd, F_GETFL);

	if (flags < 0)
		return -errno;
	if (flags & O_NONBLOCK)
		return -EAGAIN;
	rcm_unlock();

	int err = poll(&watch, 1, -1) < 0 ? -errno : 0;

	rcm_lock();
	return err == -EINTR && !signals_interrupt() ? 0 : err;
}

void
rcm_channels_orphan(void)
{
	struct rcm_channel *channel;

	LIST_FOREACH(channel, &channels, link) {
		drop_feeds(channel);
		for (struct rcm_id *id = TAILQ_FIRST(&channel->ids), *next; id; id = next) {
			next = TAILQ_NEXT(id, link);
			if (id->handle)
				set_owed_removal(channel, id, true);
			id->handle = 0;
		}
	}
}

/* Parent and child share the epoll set, so the child must leave it before it drops anything. */
static void
renew_set(struct rcm_channel *channel)
{
	int flags = fcntl(channel->rdma.fd, F_GETFL);
	int fresh = epoll_create1(EPOLL_CLOEXEC);

	if (fresh < 0 || fcntl(fresh, F_SETFL, flags) ||
	    dup3(fresh, channel->rdma.fd, O_CLOEXEC) < 0) {
		close(channel->rdma.fd);
		channel->rdma.fd = -1;
	}
	if (fresh >= 0)
		close(fresh);
	if (channel->stock)
		rcm_channel_watch(channel, channel->stock->fd);
}

void
rcm_channels_disown(void)
{
	struct rcm_channel *channel;
	struct rcm_id *id;

	LIST_FOREACH(channel, &channels, link) {
		renew_set(channel);
		drop_feeds(channel);
		drop(channel, &channel->removal_fd);
		TAILQ_FOREACH(id, &channel->ids, link) {
			id->handle = 0;
			id->owed_removal = false;
			/* The threads that would acknowledge its events do not exist here. */
			id->inherited = true;
		}
	}
}
