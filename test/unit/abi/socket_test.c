/* SPDX-License-Identifier: BSD-3-Clause */
/* Plays the daemon at one end of a socket pair, queueing each reply before its call. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "abi/socket.h"

enum {
	CLIENT,
	DAEMON
};

static int ends[2];

static void
set_up(void)
{
	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
}

static void
queue_reply(int status, const void *body, size_t size, struct crag_fds fds)
{
	struct crag_msg msg = {.header = {.size = size, .status = status}, .fds = fds};

	memcpy(msg.body, body, size);
	cr_assert_eq(crag_msg_send(ends[DAEMON], &msg, 0), 0);
}

TestSuite(socket, .init = set_up, .timeout = 20);

Test(socket, a_call_carries_its_request_and_a_short_reply_is_zero_filled)
{
	uint32_t request = 7;
	uint32_t reply[2] = {1, 1};
	struct crag_call call = {.op = CRAG_OP_QUERY_GID,
				 .request = &request,
				 .request_size = sizeof(request),
				 .reply = reply,
				 .reply_size = sizeof(reply)};
	struct crag_msg seen;

	queue_reply(0, &(uint32_t){42}, sizeof(uint32_t), (struct crag_fds){0});
	cr_assert_eq(crag_socket_call(ends[CLIENT], &call), 0);
	cr_assert(reply[0] == 42 && reply[1] == 0);
	cr_assert_eq(crag_msg_receive(ends[DAEMON], &seen, 0), 0);
	cr_assert_eq(seen.header.version, CRAG_ABI_VERSION);
	cr_assert_eq(seen.header.op, CRAG_OP_QUERY_GID);
	cr_assert_eq(seen.header.size, sizeof(request));
	cr_assert_arr_eq(seen.body, &request, sizeof(request));
}

Test(socket, descriptors_arrive_close_on_exec)
{
	struct crag_call call = {.op = CRAG_OP_STATUS, .expected_fds = 1};
	int pipe_ends[2];
	char byte;

	cr_assert_eq(pipe(pipe_ends), 0);
	queue_reply(0, "", 0, (struct crag_fds){1, {pipe_ends[0]}});
	cr_assert_eq(crag_socket_call(ends[CLIENT], &call), 0);
	cr_assert_eq(fcntl(call.reply_fds.fd[0], F_GETFD), FD_CLOEXEC);
	cr_assert_eq(write(pipe_ends[1], "x", 1), 1);
	cr_assert(read(call.reply_fds.fd[0], &byte, 1) == 1 && byte == 'x');
}

Test(socket, a_missing_descriptor_fails_the_call)
{
	struct crag_call call = {.op = CRAG_OP_STATUS, .expected_fds = 1};

	queue_reply(0, "", 0, (struct crag_fds){0});
	cr_assert_eq(crag_socket_call(ends[CLIENT], &call), -EMFILE);
}

Test(socket, a_refusal_brings_its_sentence)
{
	struct crag_call call = {.op = CRAG_OP_ALLOC_PD};

	queue_reply(-ENOMEM, "too many", strlen("too many"), (struct crag_fds){0});
	cr_assert_eq(crag_socket_call(ends[CLIENT], &call), -ENOMEM);
	cr_assert_str_eq(call.why, "too many");
}

Test(socket, a_closed_peer_is_a_missing_device)
{
	struct crag_call call = {.op = CRAG_OP_ALLOC_PD};
	struct crag_msg msg;

	close(ends[DAEMON]);
	cr_assert_eq(crag_msg_receive(ends[CLIENT], &msg, 0), -EPIPE);
	cr_assert_eq(crag_socket_call(ends[CLIENT], &call), -ENODEV);
}

Test(socket, misshapen_messages_are_refused)
{
	static struct {
		struct crag_msg_header header;
		char body[CRAG_MSG_MAX_BODY + 1];
	} raw = {.header.size = CRAG_MSG_MAX_BODY};
	const size_t sizes[] = {3, sizeof(raw.header) + 8, sizeof(raw)};
	struct crag_msg msg;

	for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
		cr_assert_eq(send(ends[CLIENT], &raw, sizes[i], 0), (ssize_t)sizes[i]);
		cr_assert_eq(crag_msg_receive(ends[DAEMON], &msg, 0), -EBADMSG);
	}
}

Test(socket, the_path_follows_the_namespace_unless_it_is_chosen)
{
	char path[CRAG_SOCKET_PATH_MAX];
	char expected[CRAG_SOCKET_PATH_MAX + 1];
	struct stat ns;

	unsetenv("CRAG_SOCKET");
	cr_assert_eq(stat("/proc/self/ns/net", &ns), 0);
	snprintf(expected, sizeof(expected), "/run/crag/net-%ju.sock", (uintmax_t)ns.st_ino);
	cr_assert_eq(crag_socket_path(path), 0);
	cr_assert_str_eq(path, expected);

	setenv("CRAG_SOCKET", "chosen.sock", 1);
	cr_assert_eq(crag_socket_path(path), 0);
	cr_assert_str_eq(path, "chosen.sock");

	snprintf(expected, sizeof(expected), "%0*d", CRAG_SOCKET_PATH_MAX, 0);
	setenv("CRAG_SOCKET", expected, 1);
	cr_assert_eq(crag_socket_path(path), -ENAMETOOLONG);
}

Test(socket, without_a_daemon_the_sentence_names_the_path_and_the_cure)
{
	char dir[] = "/tmp/crag-socket-XXXXXX";
	char path[CRAG_SOCKET_PATH_MAX];
	char why[CRAG_WHY_MAX];

	cr_assert(mkdtemp(dir));
	snprintf(path, sizeof(path), "%s/absent", dir);
	setenv("CRAG_SOCKET", path, 1);
	cr_expect_eq(crag_socket_connect(0, why), -ENOENT);
	cr_expect(strstr(why, path) && strstr(why, "start cragd"));
	rmdir(dir);
}
