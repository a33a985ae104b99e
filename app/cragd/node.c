/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/socket.h"
#include "daemon/base/log.h"

#define FOLDER "/dev/infiniband"
#define NODE FOLDER "/" CRAG_NODE_NAME
#define ATTEMPTS 100
#define PAUSE_US 1000

/* Every daemon holds a shared lock on the folder. Anybody may lock it, so none waits for that. */
static int
try_to_provide(void)
{
	if (!mkdir(FOLDER, 0755))
		chmod(FOLDER, 0755);
	else if (errno != EEXIST)
		return -errno;

	int folder = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -errno;
	if (!flock(folder, LOCK_SH | LOCK_NB) &&
	    (!symlinkat("/dev/null", folder, CRAG_NODE_NAME) || errno == EEXIST))
		return folder;

	int err = -errno;

	close(folder);
	return err;
}

int
node_provide(void)
{
	int folder = try_to_provide();

	/* Both errors mean that a daemon which is ending is removing the folder. */
	for (int i = 0; i < ATTEMPTS && (folder == -EWOULDBLOCK || folder == -ENOENT); i++) {
		usleep(PAUSE_US);
		folder = try_to_provide();
	}
	if (folder < 0 && access(NODE, F_OK))
		crag_log("cannot create " NODE " (%s), so UCX will not see the device: as root, "
			 "link it to /dev/null",
			 strerror(-folder));
	return folder;
}

void
node_release(int folder)
{
	if (folder < 0)
		return;
	/* A folder that holds real devices is not empty, and stays. */
	if (!flock(folder, LOCK_EX | LOCK_NB) && !unlinkat(folder, CRAG_NODE_NAME, 0))
		rmdir(FOLDER);
	close(folder);
}
