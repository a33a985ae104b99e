/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages between a daemon and its successor, and the images that they carry. */
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/restart/private.h"

#define STREAM_BUFFER (256 << 10)

struct file_list {
	unsigned int count;
	int limit; /* of the whole image */
	int numbers[CRAG_MSG_MAX_FDS];
};

static int
await(const struct channel *channel, short events)
{
	int ready = 0;

	for (uint64_t now; !ready && (now = now_ns()) < channel->deadline;)
		ready = TEMP_FAILURE_RETRY(
			poll(&(struct pollfd){.fd = channel->sock, .events = events}, 1,
			     (int)RTE_MIN((channel->deadline - now) / MS + 1, 60000ull)));
	return ready < 0 ? -errno : ready ? 0 : -ETIMEDOUT;
}

int
crag_channel_send(struct channel *channel, enum message type, const void *body, size_t size,
		  const struct crag_fds *fds)
{
	struct crag_msg msg = {.header = {.op = type, .size = size}};
	int err;

	if (size)
		memcpy(msg.body, body, size);
	if (fds)
		msg.fds = *fds;
	while ((err = crag_msg_send(channel->sock, &msg, MSG_DONTWAIT)) == -EAGAIN &&
	       !(err = await(channel, POLLOUT)))
		;
	return err;
}

/* A peer that ends with messages unread causes one ECONNRESET, before what it has sent. */
static int
receive(struct channel *channel, struct crag_msg *msg)
{
	int err;

	while ((err = crag_msg_receive(channel->sock, msg, MSG_DONTWAIT)) == -ECONNRESET ||
	       (err == -EAGAIN && !(err = await(channel, POLLIN))))
		;
	if (err || msg->header.op != FAILED)
		return err;
	snprintf(channel->failure, sizeof(channel->failure), "%.*s", (int)msg->header.size,
		 msg->body);
	return -ECANCELED;
}

int
crag_channel_expect(struct channel *channel, enum message type, struct crag_msg *msg)
{
	struct crag_msg own;

	msg = msg ?: &own;

	int err = receive(channel, msg);

	if (err || msg->header.op == type)
		return err;
	crag_fds_close(&msg->fds);
	return -EPROTO;
}

static int
send_files(struct channel *channel, const struct crag_image *image)
{
	const int limit = crag_image_file_limit(image);
	struct file_list list = {.limit = limit};
	struct crag_fds fds = {0};
	int err = 0;

	for (int fd = 0; fd < limit && !err; fd++) {
		enum crag_way way = crag_image_file_way(image, fd);

		if (way == CRAG_WAY_RING)
			err = crag_channel_send(channel, RING, &(struct file_list){1, limit, {fd}},
						sizeof(list), NULL);
		if (way == CRAG_WAY_FILE)
			list.numbers[list.count++] = fds.fd[fds.count++] = fd;
		if (!err && list.count && (list.count == CRAG_MSG_MAX_FDS || fd == limit - 1)) {
			err = crag_channel_send(channel, FILES, &list, sizeof(list), &fds);
			list.count = fds.count = 0;
		}
	}
	return err;
}

static FILE *
open_stream(int fd, const char *mode)
{
	static char buffer[STREAM_BUFFER];
	FILE *file = fd < 0 ? NULL : fdopen(fd, mode);

	if (file)
		setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	else if (fd >= 0)
		close(fd);
	return file;
}

FILE *
crag_channel_make_file(size_t size)
{
	static const char zeros[4096];
	FILE *file = open_stream(memfd_create("crag-image", MFD_CLOEXEC), "w");

	for (size_t done = 0; file && done < size && fwrite(zeros, sizeof(zeros), 1, file);
	     done += sizeof(zeros))
		;
	if (file)
		rewind(file);
	return file;
}

int
crag_channel_send_image(struct channel *channel, FILE *file, image_walk *walk, void *argument)
{
	struct crag_image *image = file ? crag_image_write(file) : NULL;
	int err = -ENOMEM;

	if (image) {
		walk(image, argument);
		err = crag_image_flush(image)
			      ?: fseek(file, 0, SEEK_SET) ? -errno
							  : send_files(channel, image);
	}
	if (image && !err)
		err = crag_channel_send(channel, IMAGE, NULL, 0,
					&(struct crag_fds){1, {fileno(file)}});
	crag_image_free(image);
	return err;
}

static int
fetch_ring(const struct channel *channel, int number, struct crag_fds *fds)
{
	int process = pidfd_open(channel->peer, 0);
	int err = process < 0 || (fds->fd[fds->count++] = pidfd_getfd(process, number, 0)) < 0
			  ? -errno
			  : 0;

	if (process >= 0)
		close(process);
	return err;
}

static int
note_files(const struct channel *channel, struct crag_msg *msg, struct arrived_image *arrived)
{
	const struct file_list *list = (struct file_list *)msg->body;
	int err = msg->header.op == RING    ? fetch_ring(channel, list->numbers[0], &msg->fds)
		  : msg->header.op == FILES ? 0
					    : -EPROTO;

	if (err)
		return err;
	if (msg->fds.count != list->count)
		return -EMFILE;
	if (!arrived->files)
		arrived->files = calloc(arrived->file_limit = list->limit, sizeof(*arrived->files));
	if (!arrived->files)
		return -ENOMEM;
	for (unsigned int i = 0; i < list->count; i++)
		arrived->files[list->numbers[i]] = msg->fds.fd[i];
	return 0;
}

int
crag_channel_receive_image(struct channel *channel, struct arrived_image *arrived)
{
	struct crag_msg msg;
	int err;

	*arrived = (struct arrived_image){0};
	while (!(err = receive(channel, &msg)) && msg.header.op != IMAGE &&
	       !(err = note_files(channel, &msg, arrived)))
		;
	return err
		       ?: !msg.fds.count			      ? -EMFILE
		  : (arrived->file = open_stream(msg.fds.fd[0], "r")) ? 0
								      : -ENOMEM;
}

struct crag_image *
crag_channel_load(struct arrived_image *arrived, image_walk *walk, void *argument,
		  crag_image_refusal *refuse)
{
	struct crag_image *image =
		crag_image_read(arrived->file, arrived->files, arrived->file_limit, refuse);

	if (!image)
		refuse("it is out of memory: free some");
	walk(image, argument);
	crag_image_link(image);
	fclose(arrived->file);
	free(arrived->files);
	return image;
}
