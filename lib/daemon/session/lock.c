/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lock that a daemon inherits from `crag up`. Its file is how programs and `crag down` find
 * that daemon. Closing any descriptor of the file would release the lock, so one stays open.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/session/private.h"

#define OPEN_FLAGS (O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

static bool
hold_byte(int lock, off_t byte)
{
	return !fcntl(lock, F_SETLK,
		      &(struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1});
}

/* A daemon holds one byte, so that its successor can hold another before it ends. */
static void
leave_room(int lock)
{
	if (lock >= 0 && hold_byte(lock, 0))
		fcntl(lock, F_SETLK, &(struct flock){.l_type = F_UNLCK, .l_start = 1});
}

void
crag_lock_adopt(struct crag_sessions *sessions)
{
	struct flock lock = {.l_type = F_WRLCK};

	snprintf(sessions->lock_path, sizeof(sessions->lock_path), "%s" CRAG_LOCK_SUFFIX,
		 sessions->socket_path);
	sessions->lock = open(sessions->lock_path, OPEN_FLAGS);
	/* F_GETLK does not show a process its own locks. */
	if (sessions->lock >= 0 && (fcntl(sessions->lock, F_OFD_GETLK, &lock) ||
				    lock.l_type != F_WRLCK || lock.l_pid != getpid())) {
		close(sessions->lock);
		sessions->lock = -1;
	}
	leave_room(sessions->lock);
}

void
crag_lock_share(int lock)
{
	if (lock >= 0 && !hold_byte(lock, 0))
		hold_byte(lock, 1);
}

/* A file that is there already belongs to a later `crag up`. */
void
crag_lock_check(struct crag_device *device)
{
	struct crag_sessions *sessions = device->sessions;
	struct stat held;

	if (sessions->lock < 0 || device->failed || fstat(sessions->lock, &held) ||
	    !crag_file_is_lost(sessions->lock_path, held.st_dev, held.st_ino))
		return;
	close(sessions->lock);
	sessions->lock = open(sessions->lock_path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
	if (sessions->lock < 0 ||
	    fcntl(sessions->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK})) {
		crag_log("cannot create %s again (%s)", sessions->lock_path, strerror(errno));
		crag_device_fail(device, "its lock file has been deleted");
	}
	leave_room(sessions->lock);
}
