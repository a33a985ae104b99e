/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/base/loop.h"

#include <errno.h>
#include <unistd.h>

int
crag_source_open(int loop, struct crag_source *source, int fd, void (*ready)(struct crag_source *))
{
	*source = (struct crag_source){-1, ready};
	if (fd < 0)
		return -errno;
	if (epoll_ctl(loop, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = source}})) {
		int err = -errno;

		close(fd);
		return err;
	}
	source->fd = fd;
	return 0;
}

void
crag_source_close(int loop, struct crag_source *source)
{
	if (!source->ready || source->fd < 0)
		return;
	epoll_ctl(loop, EPOLL_CTL_DEL, source->fd, NULL);
	close(source->fd);
	source->fd = -1;
}

CRAG_LAYOUT(crag_source, CRAG_FILE(crag_source, fd), CRAG_LINK(crag_source, ready));

int
crag_source_resume(int loop, struct crag_source *source, uint32_t events)
{
	if (!source->ready || source->fd < 0)
		return 0;
	return epoll_ctl(loop, EPOLL_CTL_ADD, source->fd,
			 &(struct epoll_event){events, {.ptr = source}})
		       ? -errno
		       : 0;
}

void
crag_source_want(int loop, struct crag_source *source, uint32_t events)
{
	epoll_ctl(loop, EPOLL_CTL_MOD, source->fd, &(struct epoll_event){events, {.ptr = source}});
}

void
crag_loop_step(int loop)
{
	struct epoll_event event;

	if (epoll_wait(loop, &event, 1, -1) == 1) {
		struct crag_source *source = event.data.ptr;

		source->ready(source);
	}
}
