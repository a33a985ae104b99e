/* SPDX-License-Identifier: BSD-3-Clause */
/* The files that carry reports to their readers. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "daemon/monitor/monitor.h"

int
crag_reply_file(struct crag_client_request *request, const struct iovec *parts, int count)
{
	int fd = memfd_create("crag-report", MFD_CLOEXEC);
	size_t size = 0;

	if (fd < 0)
		return crag_refuse(request, -EMFILE,
				   "the daemon has no file for the report (%s): raise its limit "
				   "of open files",
				   strerror(errno));
	request->reply_fds.fd[request->reply_fds.count++] = fd;
	for (int i = 0; i < count; i++)
		size += parts[i].iov_len;
	if (pwritev(fd, parts, count, 0) != (ssize_t)size)
		return -ENOMEM;
	return crag_report_lend(request, fd, size);
}

int
crag_reply_json(struct crag_client_request *request, json_t *document)
{
	char *text = document ? json_dumps(document, JSON_COMPACT) : NULL;
	int err = text ? crag_reply_file(request, &(struct iovec){text, strlen(text)}, 1) : -ENOMEM;

	free(text);
	json_decref(document);
	return err;
}
