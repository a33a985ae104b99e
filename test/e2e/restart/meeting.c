/* SPDX-License-Identifier: BSD-3-Clause */
#include "restart/meeting.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "support/require.h"

void
await_restarts(void)
{
	int fd = open(made(getenv("RESTART_FILE")), O_WRONLY | O_APPEND);

	require_eq(write(fd, "", 1), 1);
	succeeds(flock(fd, LOCK_SH));
	close(fd);
}
