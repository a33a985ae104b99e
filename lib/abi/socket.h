/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the daemon, and sending and receiving control messages. Any thread may call these; one
 * socket serves one call at a time.
 */
#pragma once

#include <stddef.h>
#include <sys/time.h>
#include <sys/types.h>

#include "abi/control.h"

#define CRAG_RUN_DIR "/run/crag"
/* Follows the path of a user's own socket. The daemon holds a record lock on that file. */
#define CRAG_LOCK_SUFFIX ".lock"
#define CRAG_SOCKET_PATH_MAX 108
#define CRAG_WHY_MAX 320
#define CRAG_KERNEL_MAX_FDS 253 /* that Linux lets one message carry */

struct crag_fds {
	unsigned int count;
	int fd[CRAG_MSG_MAX_FDS];
};

struct crag_msg {
	struct crag_msg_header header;
	_Alignas(8) uint8_t body[CRAG_MSG_MAX_BODY];
	struct crag_fds fds;
};

/* One request and its reply, as a client sees them. */
struct crag_call {
	enum crag_op op;
	const void *request;
	size_t request_size;
	struct crag_fds request_fds; /* stay the caller's */
	void *reply;
	size_t reply_size;
	unsigned int expected_fds;
	struct crag_fds reply_fds; /* become the caller's, on success only */
	char why[CRAG_WHY_MAX];	   /* set on failure */
};

/*
 * All three give $CRAG_SOCKET if that is set, and else a file that is named after the caller's
 * network namespace. The first is where the host's daemon listens, and the second where the one
 * from the user's `crag up` does. The third is the second while that daemon runs, and else the
 * first.
 */
int crag_socket_of_host(char path[CRAG_SOCKET_PATH_MAX]);
int crag_socket_of_user(char path[CRAG_SOCKET_PATH_MAX]);
int crag_socket_path(char path[CRAG_SOCKET_PATH_MAX]);

/* The pid of the user's own daemon at that socket; 0 if another pid namespace hides it, or -1. */
pid_t crag_socket_own_daemon(const char *path);

/* Turns the path of a daemon's first device into that of another: PATH.1, PATH.2, ... */
int crag_socket_of_device(char path[CRAG_SOCKET_PATH_MAX], unsigned int device);

/*
 * Returns a socket to a daemon that runs as root, as the caller, or as the owner of CRAG_RUN_DIR.
 * Otherwise returns a negative errno and says in `why` what is wrong and how to mend it.
 * A daemon's devices count from 0 without a gap, and all listen before any answers.
 */
int crag_socket_connect(unsigned int device, char why[CRAG_WHY_MAX]);
/* The same, but connecting and each later call give up with -EAGAIN after a `patience` above 0. */
int crag_socket_connect_within(unsigned int device, struct timeval patience,
			       char why[CRAG_WHY_MAX]);

/* Makes a call and waits for the reply. Returns its status; -ENODEV if the daemon has gone. */
int crag_socket_call(int sock, struct crag_call *call);

/* `flags` are those of sendmsg and recvmsg. */
int crag_msg_send(int sock, const struct crag_msg *msg, int flags);
/* Returns -EPIPE at the end of the stream, -EBADMSG for a misshapen message. Zero-fills the body.
 */
int crag_msg_receive(int sock, struct crag_msg *msg, int flags);

/* The same, for a reader that must not close what it is sent: `discard` gets what is not wanted. */
int crag_msg_receive_with(int sock, struct crag_msg *msg, int flags,
			  void (*discard)(void *argument, int fd), void *argument);

void crag_fds_close(struct crag_fds *fds);
