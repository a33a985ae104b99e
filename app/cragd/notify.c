/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol is one datagram, which is not worth libsystemd in a privileged process. */
#include "notify.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/log.h"

void
notify(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un to = {.sun_family = AF_UNIX};
	size_t length = path ? strlen(path) : 0;

	if (!length || length >= sizeof(to.sun_path))
		return;
	memcpy(to.sun_path, path, length);
	if (*path == '@')
		to.sun_path[0] = '\0';

	int sock = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (sock < 0 || sendto(sock, state, strlen(state), 0, (struct sockaddr *)&to,
			       offsetof(struct sockaddr_un, sun_path) + length) < 0)
		crag_log("cannot notify the service manager at %s (%s): check NOTIFY_SOCKET", path,
			 strerror(errno));
	if (sock >= 0)
		close(sock);
}
