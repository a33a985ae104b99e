/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of Linux 6.7, which older headers lack. With it any mapping can be watched, a file's too. */
#define FEATURE_WP_ASYNC (1 << 15)
#define EVENTS (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_REMOVE)

static int events = -1;
static struct vb_ranges watches;

struct vb_watch *
vb_watch_create(uint64_t addr, uint64_t length)
{
	uint64_t page = getpagesize(), start = addr & -page, end = roundup(addr + length, page);
	struct vb_watch *watch = calloc(1, sizeof(*watch) + howmany((end - start) / page, NBBY));

	if (watch)
		watch->pages = (struct vb_range){.start = start, .end = end};
	return watch;
}

static int
open_with(uint64_t features)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);

	if (fd < 0 || !ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, features, 0}))
		return fd;
	close(fd);
	return -1;
}

int
vb_watches_open(void)
{
	if (events < 0)
		events = open_with(EVENTS | FEATURE_WP_ASYNC);
	if (events < 0)
		events = open_with(EVENTS);
	return events;
}

void
vb_watches_close(void)
{
	if (events >= 0)
		close(events);
	events = -1;
	watches.root = NULL;
}

static bool
is_lost(const struct vb_watch *watch, uint64_t at)
{
	return isset(watch->lost, (at - watch->pages.start) / getpagesize());
}

static void
lose_from(struct vb_range *pages, uint64_t start, uint64_t end)
{
	struct vb_watch *watch = (struct vb_watch *)pages;
	uint64_t page = getpagesize();

	for (uint64_t at = start; at < end; at += page)
		setbit(watch->lost, (at - pages->start) / page);
	watch->has_lost = true;
}

static void
lose(uint64_t start, uint64_t end)
{
	vb_ranges_visit(&watches, start, end, lose_from);
}

/* The kernel refuses this call from before it changes a mapping until the event has been read. */
static bool
is_changing(void)
{
	return ioctl(events, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){0}) && errno == EAGAIN;
}

bool
vb_watches_catch_up(void)
{
	struct uffd_msg event;
	bool any = false;

	for (; events >= 0 && is_changing(); any = true) {
		if (read(events, &event, sizeof(event)) != sizeof(event))
			sched_yield();
		else if (event.event == UFFD_EVENT_REMAP)
			lose(event.arg.remap.from, event.arg.remap.from + event.arg.remap.len);
		else
			lose(event.arg.remove.start, event.arg.remove.end);
	}
	return any;
}

/*
 * Whether the range lies in one mapping that is registered. At most, the call maps a page that a
 * load would map too.
 */
static bool
is_registered(uint64_t start, uint64_t end)
{
	struct uffdio_continue range = {{start, end - start}, UFFDIO_CONTINUE_MODE_DONTWAKE, 0};

	while (ioctl(events, UFFDIO_CONTINUE, &range)) {
		if (errno != EAGAIN || range.mapped > 0)
			return errno != ENOENT;
		vb_watches_catch_up();
	}
	return true;
}

/* shmat(SHM_REMAP) replaces a mapping without an event. */
static void
find_silent_losses(struct vb_range *pages, uint64_t start, uint64_t end)
{
	uint64_t page = getpagesize();

	if (start >= end || is_registered(start, end))
		return;
	for (uint64_t at = start; at < end; at += page)
		if (!is_lost((struct vb_watch *)pages, at) && !is_registered(at, at + page))
			lose_from(pages, at, at + page);
}

/* No page is ever write-protected, so this mode brings only the events. */
bool
vb_watch_begin(struct vb_watch *watch)
{
	uint64_t start = watch->pages.start, end = watch->pages.end;
	struct uffdio_register range = {{start, end - start}, UFFDIO_REGISTER_MODE_WP, 0};

	/* An event that is still to be read concerns what was mapped here before. */
	vb_watches_catch_up();
	for (uint64_t at = start, next; at < end; at = next) {
		bool watched;

		next = vb_ranges_stretch(&watches, at, &watched);
		next = MIN(next, end);
		if (watched && !is_registered(at, next))
			vb_ranges_visit(&watches, at, next, find_silent_losses);
	}
	if (ioctl(events, UFFDIO_REGISTER, &range))
		return false;
	vb_ranges_add(&watches, &watch->pages);
	return true;
}

/* Where pages were lost, the addresses may belong to the program's own userfaultfd by now. */
void
vb_watch_end(struct vb_watch *watch)
{
	vb_watches_catch_up();
	vb_ranges_remove(&watches, &watch->pages);
	for (uint64_t at = watch->pages.start, end; at < watch->pages.end && !watch->has_lost;
	     at = end) {
		bool watched;

		end = vb_ranges_stretch(&watches, at, &watched);
		end = MIN(end, watch->pages.end);
		if (!watched)
			ioctl(events, UFFDIO_UNREGISTER, &(struct uffdio_range){at, end - at});
	}
}

uint64_t
vb_watch_kept(struct vb_watch *watch, uint64_t addr, uint64_t length)
{
	uint64_t page = getpagesize();

	find_silent_losses(&watch->pages, addr & -page, roundup(addr + length, page));
	for (uint64_t at = addr & -page; watch->has_lost && at < addr + length; at += page)
		if (is_lost(watch, at))
			return MAX(at, addr) - addr;
	return length;
}
