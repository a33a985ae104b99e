/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/rdmacm/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/rdmacm/foreign.h"
#include "client/rdmacm/id.h"
#include "client/rdmacm/lock.h"
#include "client/rdmacm/rsocket.h"
#include "client/rdmacm/session.h"
#include "client/rdmacm/wait.h"

static LIST_HEAD(, rcm_channel) channels;
/* Its memory is kept, because rping's event thread may still be on its way to ask for more. */
static struct rcm_channel *last_destroyed;

/* Puts an empty set in the place of the program's descriptor, which keeps its number and flags. */
static int
renew_set(struct rcm_channel *channel)
{
	int *fd = &channel->rdma.fd, set = epoll_create1(EPOLL_CLOEXEC), err = 0;

	if (set < 0)
		return vb_refuse(
			-EMFILE,
			"cannot open a file descriptor for an event channel: raise ulimit -n");
	if (*fd < 0) {
		*fd = set;
	} else {
		if (fcntl(set, F_SETFL, fcntl(*fd, F_GETFL)) || dup3(set, *fd, O_CLOEXEC) < 0)
			err = -errno;
		close(set);
	}
	channel->is_set |= !err;
	return err;
}

int
rcm_channel_create(bool synchronous, struct rdma_event_channel **made)
{
	char why[CRAG_WHY_MAX];

	if (rcm_session_open(why) && !rcm_other_devices_exist())
		return vb_refuse_for_absence("no RDMA device to connect with: %s", why);

	struct rcm_channel *channel = malloc(sizeof(*channel));

	if (!channel)
		return -ENOMEM;
	*channel = (struct rcm_channel){.rdma.fd = -1, .holds = 1, .local_fd = -1};

	int err = synchronous ? 0 : renew_set(channel);

	if (err) {
		free(channel);
		return err;
	}
	TAILQ_INIT(&channel->ids);
	LIST_INSERT_HEAD(&channels, channel, link);
	*made = &channel->rdma;
	return 0;
}

static int
watch_in_set(struct rcm_channel *channel, int fd)
{
	struct epoll_event readable = {.events = EPOLLIN};

	if (!epoll_ctl(channel->rdma.fd, EPOLL_CTL_ADD, fd, &readable))
		return 0;
	return errno != EEXIST || epoll_ctl(channel->rdma.fd, EPOLL_CTL_MOD, fd, &readable) ? -errno
											    : 0;
}

static int
turn_into_set(struct rcm_channel *channel)
{
	struct rcm_feed *feed = channel->feeds;

	while (feed < channel->feeds + CRAG_MAX_DEVICES && !feed->handle)
		feed++;
	if (feed == channel->feeds + CRAG_MAX_DEVICES)
		return renew_set(channel);

	int moved = fcntl(feed->fd, F_DUPFD_CLOEXEC, 0);

	if (moved < 0)
		return -errno;

	int err = renew_set(channel);

	if (err) {
		close(moved);
		return err;
	}
	feed->fd = moved;
	return watch_in_set(channel, moved);
}

int
rcm_channel_watch(struct rcm_channel *channel, int fd)
{
	return (channel->is_set ? 0 : turn_into_set(channel)) ?: watch_in_set(channel, fd);
}

int
rcm_channel_add_feed(struct rcm_channel *channel, unsigned int device, struct rcm_feed feed)
{
	int err = 0;

	if (channel->rdma.fd < 0)
		channel->rdma.fd = feed.fd = rcm_rsocket_renumber(feed.fd);
	else
		err = rcm_channel_watch(channel, feed.fd);
	if (!err)
		channel->feeds[device] = feed;
	return err;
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

/* The program's descriptor stays open. */
static void
drop_feeds(struct rcm_channel *channel)
{
	for (struct rcm_feed *feed = channel->feeds; feed < channel->feeds + CRAG_MAX_DEVICES;
	     feed++) {
		if (feed->handle && feed->fd != channel->rdma.fd)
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
	if (channel->rdma.fd >= 0)
		close(channel->rdma.fd);
	channel->rdma.fd = -1;
	LIST_REMOVE(channel, link);
	if (last_destroyed)
		rcm_channel_release(last_destroyed);
	last_destroyed = channel;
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

bool
rcm_channel_is_readable(const struct rcm_channel *channel)
{
	struct pollfd watch = {.fd = channel->rdma.fd, .events = POLLIN};

	/* Unlike poll, this cannot cancel the thread. */
	return syscall(SYS_ppoll, &watch, 1, &(struct timespec){0}, NULL, 0) > 0;
}

bool
rcm_channel_promise(struct rcm_channel *channel)
{
	return channel->is_losing_id && rcm_channel_is_readable(channel) && ++channel->promises;
}

void
rcm_channel_redeem(struct rcm_channel *channel)
{
	channel->promises--;
	rcm_wake_all();
}

static bool
has_local_event(const struct rcm_id *id)
{
	return id && (id->owed_removal || id->posted);
}

/*
 * A thread that began to wait before the descriptor turned into a set still sleeps on a feed.
 * Nothing is ever written to one, so this only wakes the thread, which then looks at the set.
 */
static void
wake_early_waiters(const struct rcm_channel *channel)
{
	for (unsigned int i = 0; i < CRAG_MAX_DEVICES; i++)
		if (channel->feeds[i].handle)
			shutdown(channel->feeds[i].fd, SHUT_WR);
}

static void
show_local_events(struct rcm_channel *channel)
{
	if (!has_local_event(TAILQ_FIRST(&channel->ids))) {
		drop(channel, &channel->local_fd);
	} else if (channel->local_fd < 0) {
		channel->local_fd = eventfd(1, EFD_CLOEXEC);
		rcm_channel_watch(channel, channel->local_fd);
		wake_early_waiters(channel);
	}
}

static void
enlist(struct rcm_channel *channel, struct rcm_id *id)
{
	if (has_local_event(id))
		TAILQ_INSERT_HEAD(&channel->ids, id, link);
	else
		TAILQ_INSERT_TAIL(&channel->ids, id, link);
	show_local_events(channel);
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
	show_local_events(channel);
}

/* Call it when the id's local events have changed. */
static void
enlist_again(struct rcm_id *id)
{
	struct rcm_channel *channel = rcm_channel(id->rdma.channel);

	if (!channel)
		return;
	TAILQ_REMOVE(&channel->ids, id, link);
	enlist(channel, id);
}

void
rcm_channel_post(struct rcm_id *id, struct rcm_event *event)
{
	*(id->posted ? &id->last_posted->next : &id->posted) = event;
	id->last_posted = event;
	enlist_again(id);
}

static void
drop_first_posted(struct rcm_id *id)
{
	struct rcm_event *first = id->posted;

	id->posted = first->next;
	free(first);
}

static void
forget_local_events(struct rcm_id *id)
{
	id->owed_removal = false;
	while (id->posted)
		drop_first_posted(id);
}

void
rcm_channel_excuse(struct rcm_id *id)
{
	forget_local_events(id);
	enlist_again(id);
}

bool
rcm_channel_next_local(struct rcm_channel *channel, struct rcm_event *event)
{
	struct rcm_id *id = TAILQ_FIRST(&channel->ids);

	if (!has_local_event(id))
		return false;
	if (id->posted) {
		event->rdma = id->posted->rdma;
		drop_first_posted(id);
	} else {
		event->rdma.id = &id->rdma;
		event->rdma.event = RDMA_CM_EVENT_DEVICE_REMOVAL;
		id->owed_removal = false;
	}
	enlist_again(id);
	return true;
}

/* As on Linux, a thread goes on waiting when another destroys the channel: rping counts on it. */
int
rcm_channel_wait(struct rcm_channel *channel)
{
	int fd = channel->rdma.fd, flags = fd < 0 ? 0 : fcntl(fd, F_GETFL);

	if (flags < 0)
		return -errno;
	if (flags & O_NONBLOCK)
		return -EAGAIN;
	rcm_unlock();

	int err = rcm_wait_readable(fd);

	rcm_lock();
	return err;
}

void
rcm_channels_orphan(void)
{
	struct rcm_channel *channel;

	LIST_FOREACH(channel, &channels, link) {
		drop_feeds(channel);
		/* The daemon's socket would stay readable. */
		if (!channel->is_set)
			renew_set(channel);
		for (struct rcm_id *id = TAILQ_FIRST(&channel->ids), *next; id; id = next) {
			next = TAILQ_NEXT(id, link);
			if (!id->handle)
				continue;
			id->handle = 0;
			id->owed_removal = true;
			enlist_again(id);
		}
	}
}

/* Parent and child share the descriptor, so the child must leave it before it drops anything. */
static void
leave_parents_set(struct rcm_channel *channel)
{
	int fd = channel->rdma.fd;
	bool renewed = !renew_set(channel);

	if (!renewed && channel->is_set)
		channel->rdma.fd = -1;
	drop_feeds(channel);
	if (!renewed) {
		close(fd);
		channel->rdma.fd = -1;
	} else if (channel->stock) {
		rcm_channel_watch(channel, channel->stock->fd);
	}
}

void
rcm_channels_disown(void)
{
	struct rcm_channel *channel;
	struct rcm_id *id;

	LIST_FOREACH(channel, &channels, link) {
		leave_parents_set(channel);
		channel->promises = 0;
		drop(channel, &channel->local_fd);
		TAILQ_FOREACH(id, &channel->ids, link) {
			id->handle = 0;
			forget_local_events(id);
			/* The threads that would acknowledge its events do not exist here. */
			id->inherited = true;
		}
	}
}
