/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's connection, from accepting it to destroying all that it left. */
#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "control/object.h"

static size_t
bells_size(const struct crag_client *client)
{
	return client->daemon->shared.worker_count * sizeof(*client->bells);
}

void
crag_client_end(struct crag_client *client)
{
	struct crag_daemon *daemon = client->daemon;

	/* The process id may be another's by now, or that of a program which the client has run. */
	client->space.by_pid = false;
	client->ending = true;
	crag_capture_end(client);
	crag_objects_destroy_all(client);
	for (unsigned int i = 0; client->opened && i < daemon->shared.worker_count; i++)
		crag_engines_remove_bell(daemon->engines, i, &client->bell_links[i]);
	if (client->bell_links->has_alarm)
		crag_engines_remove_alarm(daemon->engines, client->alarm);
	if (client->bells)
		munmap(client->bells, bells_size(client));
	crag_arenas_close(&client->arenas);
	crag_outbox_close(&client->events);
	crag_source_close(daemon->loop, &client->socket);
	crag_source_close(daemon->loop, &client->exit);
	if (client->process >= 0)
		close(client->process);
	if (client->space.mem >= 0)
		close(client->space.mem);
	LIST_REMOVE(client, link);
	free(client);
}

/* A client that does not read its replies, or sends what is no message, is cut off. */
static void
on_message(struct crag_source *source)
{
	struct crag_client *client = CRAG_CONTAINER(source, struct crag_client, socket);
	struct crag_msg msg, reply;
	int err = crag_msg_receive(source->fd, &msg, MSG_DONTWAIT);

	if (err == -EAGAIN)
		return;
	if (!err) {
		crag_dispatch(client, &msg, &reply);
		err = crag_msg_send(source->fd, &reply, MSG_DONTWAIT);
		crag_fds_close(&reply.fds);
	}
	if (err && err != -EPIPE && err != -ECONNRESET)
		crag_log_limited("cut off %s (pid %d): %s", client->name, client->space.pid,
				 strerror(-err));
	if (err)
		crag_client_end(client);
}

static void
on_exit_of_process(struct crag_source *source)
{
	crag_client_end(CRAG_CONTAINER(source, struct crag_client, exit));
}

static void
read_name(struct crag_client *client)
{
	int fd = client->process < 0 ? -1 : openat(client->process, "comm", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, client->name, sizeof(client->name));

	if (fd >= 0)
		close(fd);
	if (size <= 0) {
		snprintf(client->name, sizeof(client->name), "a client");
		return;
	}
	client->name[--size] = '\0';
	while (size--)
		if (!isascii(client->name[size]) || !isprint(client->name[size]))
			client->name[size] = '?';
}

void
crag_client_accept(struct crag_daemon *daemon, int fd)
{
	struct crag_client *client = calloc(1, sizeof(*client));
	struct ucred peer;
	char path[32];

	if (!client || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)})) {
		free(client);
		close(fd);
		return;
	}
	LIST_INSERT_HEAD(&daemon->clients, client, link);
	client->daemon = daemon;
	client->id = ++daemon->last_client_id;
	client->uid = peer.uid;
	client->space = (struct crag_space){.pid = peer.pid, .mem = -1};
	snprintf(path, sizeof(path), "/proc/%d", peer.pid);
	client->process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	read_name(client);
	/* A client in a PID namespace that the daemon cannot see has only its socket watched. */
	crag_source_open(daemon->loop, &client->exit, pidfd_open(peer.pid, 0), on_exit_of_process);
	if (crag_source_open(daemon->loop, &client->socket, fd, on_message))
		crag_client_end(client);
}

bool
crag_client_trusted(const struct crag_client *client)
{
	const struct crag_config *config = &client->daemon->config;

	for (unsigned int i = 0; i < config->trusted_count; i++)
		if (config->trusted[i] == client->uid)
			return true;
	return client->uid == 0 || client->uid == geteuid();
}

/* Engines will write to it with the daemon's rights, and must never wait on it. */
static bool
is_memory_file(int fd)
{
	char link[32], target[64];
	struct statfs fs;
	struct statx file;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t size = readlink(link, target, sizeof(target));

	if (size < 4 || (size_t)size == sizeof(target) || memcmp(target + size - 4, "/mem", 4) != 0)
		return false;
	/* A bind mount can give any file of /proc that name. */
	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MODE, &file) &&
	       !(file.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	       file.stx_mode == (S_IFREG | 0600) && !fstatfs(fd, &fs) &&
	       fs.f_type == PROC_SUPER_MAGIC;
}

static int
add_descriptors(struct crag_request *request)
{
	struct crag_client *client = request->client;
	struct crag_fds *fds = &request->reply_fds;
	int fd = crag_reply_share(request, request->daemon->page_fd);

	if (!fd)
		fd = crag_memfd_create("crag-doorbells", bells_size(client),
				       (void **)&client->bells);
	if (fd < 0)
		return fd;
	fds->fd[fds->count++] = fd;
	fd = crag_outbox_open(&client->events, request->daemon->loop,
			      sizeof(struct crag_async_event));
	if (fd < 0)
		return fd;
	fds->fd[fds->count++] = fd;
	return 0;
}

int
crag_on_open(struct crag_request *request)
{
	struct crag_client *client = request->client;
	struct crag_daemon *daemon = request->daemon;

	if (client->bells)
		return crag_refuse(request, -EINVAL,
				   "a connection opens the device once: make another");
	if (request->fds->count > 1 ||
	    (request->fds->count && !is_memory_file(request->fds->fd[0])))
		return crag_refuse(request, -EINVAL,
				   "the one descriptor to pass is that of /proc/self/mem");

	int err = add_descriptors(request);

	if (err)
		return crag_refuse(
			request, err,
			"the daemon cannot take another client (%s): raise its limit of open files",
			strerror(-err));
	if (request->fds->count)
		client->space.mem = request->fds->fd[--request->fds->count];
	client->space.by_pid = client->exit.fd >= 0 && crag_client_trusted(client);
	for (unsigned int i = 0; i < daemon->shared.worker_count; i++) {
		client->bell_links[i].bell = &client->bells[i];
		crag_engines_add_bell(daemon->engines, i, &client->bell_links[i]);
	}
	client->opened = true;
	((struct crag_open_reply *)request->reply)->engines = daemon->shared.worker_count;
	((struct crag_open_reply *)request->reply)->extensions = CRAG_EXTENSIONS;
	((struct crag_open_reply *)request->reply)->sleeps = daemon->config.idle == CRAG_IDLE_SLEEP;
	return 0;
}

int
crag_on_open_alarm(struct crag_request *request)
{
	struct crag_client *client = request->client;

	if (request->daemon->config.idle != CRAG_IDLE_SLEEP || client->bell_links->has_alarm)
		return crag_refuse(request, -EINVAL,
				   "ask for an alarm once, and only if the engines sleep");
	client->alarm = crag_engines_add_alarm(request->daemon->engines, client->bell_links);
	if (client->alarm < 0)
		return crag_refuse(
			request, client->alarm,
			"the daemon cannot make an alarm (%s): raise its limit of open files",
			strerror(-client->alarm));
	return crag_reply_share(request, client->alarm);
}

int
crag_on_map_arena(struct crag_request *request)
{
	const struct crag_index_request *body = request->body;
	const struct crag_arenas *arenas = &request->client->arenas;

	if (body->index >= arenas->count)
		return crag_refuse(request, -EINVAL, "there is no arena %u", body->index);
	((struct crag_arena_reply *)request->reply)->size = arenas->arena[body->index].size;
	return crag_reply_share(request, arenas->arena[body->index].fd);
}
