/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/session/request.h"

#include <fcntl.h>

int
crag_refuse_for_quota(struct crag_client_request *request)
{
	crag_account_explain(request->client->account, request->why);
	request->over_quota = true;
	return -ENOMEM;
}

int
crag_reply_share(struct crag_client_request *request, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;
	request->reply_fds.fd[request->reply_fds.count++] = copy;
	return 0;
}

bool
crag_awaits_refunds(const struct crag_client_request *request)
{
	return !request->resumed && !crag_helper_is_idle(request->client->account->helper);
}
