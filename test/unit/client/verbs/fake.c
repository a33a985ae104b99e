/* SPDX-License-Identifier: BSD-3-Clause */
#include "fake.h"

#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ARENA_SIZE (4 << 20)
#define MAX_SOCKETS 8

struct fake fake;

static char dir[] = "/tmp/crag-verbs-XXXXXX";
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct pollfd sockets[MAX_SOCKETS]; /* the first one listens */
static pthread_t thread;
static bool running;
static int page_fd, doorbell_fd, arena_fd;
static char *arena;
static uint32_t arena_used;
static uint32_t handles;

static void
require(bool ok)
{
	if (!ok) {
		perror("fake daemon");
		abort();
	}
}

static void *
share(size_t size, int *fd)
{
	*fd = memfd_create("fake", 0);
	require(!ftruncate(*fd, size));

	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);

	require(start != MAP_FAILED);
	return start;
}

static struct crag_place
place(uint32_t size)
{
	uint32_t offset = arena_used;

	arena_used += (size + CRAG_CACHE_LINE - 1) & -CRAG_CACHE_LINE;
	require(arena_used <= ARENA_SIZE);
	return (struct crag_place){.offset = offset};
}

static struct crag_ring_place
ring(uint32_t entries, uint32_t stride)
{
	uint32_t slots = !!entries;

	while (slots < entries)
		slots *= 2;
	return (struct crag_ring_place){place(slots * stride), slots, stride};
}

static void *
slot(const struct crag_ring_place *at, uint32_t position)
{
	return arena + at->place.offset + (position & (at->slots - 1)) * at->stride;
}

static void *
published(const struct crag_ring_place *at, uint32_t position)
{
	_Atomic uint32_t *seq = slot(at, position);

	return *seq == position + 1 ? (void *)seq : NULL;
}

static uint32_t
new_handle(void)
{
	require(++handles < FAKE_OBJECTS);
	return handles;
}

static int
new_stream(int *own_end)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	*own_end = ends[0];
	return ends[1];
}

static struct crag_cq_reply
create_cq(const struct crag_cq_request *request)
{
	uint32_t handle = new_handle();
	struct crag_cq_reply *cq = &fake.objects[handle].cq;

	cq->handle = handle;
	cq->shared = place(sizeof(struct crag_cq_shared));
	cq->ring = ring(request->entries,
			request->flags ? sizeof(struct crag_cqe_timed) : sizeof(struct crag_cqe));
	return *cq;
}

static struct crag_cq_reply
resize_cq(const struct crag_resize_request *request)
{
	struct fake_object *object = &fake.objects[request->handle];
	struct crag_ring_place old = object->cq.ring;
	struct crag_cq_shared *shared = (void *)(arena + object->cq.shared.offset);

	object->cq.ring = ring(request->entries, old.stride);
	for (uint32_t p = shared->consumed; p != object->produced; p++)
		memcpy(slot(&object->cq.ring, p), slot(&old, p), old.stride);
	return object->cq;
}

static struct crag_qp_reply
create_qp(const struct crag_qp_request *request)
{
	uint32_t handle = new_handle();
	struct fake_object *object = &fake.objects[handle];

	object->qp = (struct crag_qp_reply){
		.handle = handle, .qpn = 100 + handle, .caps = request->caps};
	object->qp.shared = place(sizeof(struct crag_qp_shared));
	object->qp.sq = ring(request->caps.max_send_wr, FAKE_SEND_STRIDE);
	object->qp.rq = object->receives = ring(request->caps.max_recv_wr, CRAG_CACHE_LINE);
	return object->qp;
}

static struct crag_srq_reply
create_srq(const struct crag_srq_request *request)
{
	uint32_t handle = new_handle();

	fake.objects[handle].receives = ring(request->max_wr, CRAG_CACHE_LINE);
	return (struct crag_srq_reply){handle, 200 + handle, request->max_wr, request->max_sge,
				       fake.objects[handle].receives};
}

static struct crag_key_reply
new_key(uint32_t handle)
{
	handle = handle ?: new_handle();
	return (struct crag_key_reply){handle, handle << 8};
}

static void
modify_qp(const struct crag_modify_request *request)
{
	fake.modify = *request;
	fake_qp_shared(&(struct ibv_qp){.handle = request->handle})->state = request->attr.state;
}

static void
destroy(const struct crag_destroy_request *request)
{
	fake.destroyed++;
	if (request->kind == CRAG_KIND_CHANNEL)
		shutdown(fake.objects[request->handle].channel, SHUT_RDWR);
}

#define REPLY(type, ...)                                                                           \
	(*(struct type *)out->body = __VA_ARGS__, out->header.size = sizeof(struct type))
#define REPLY_WITH(type, ...) REPLY(type, (struct type){__VA_ARGS__})

static void
answer(const struct crag_msg *in, struct crag_msg *out)
{
	const void *request = in->body;

	switch (in->header.op) {
	case CRAG_OP_QUERY_DEVICE:
		REPLY_WITH(crag_device_reply, "crag0", FAKE_GUID, 1, 1);
		break;
	case CRAG_OP_QUERY_PORT:
		REPLY_WITH(crag_port_reply, IBV_PORT_ACTIVE, IBV_MTU_1024, 100000, 0, 0);
		break;
	case CRAG_OP_QUERY_GID:
		REPLY_WITH(crag_gid_reply, {[10] = 0xff, 0xff, 192, 0, 2, 1}, IBV_GID_TYPE_ROCE_V2,
			   1);
		if (*(const uint32_t *)request != FAKE_GID_INDEX)
			out->header.status = -ENODATA;
		break;
	case CRAG_OP_OPEN:
		REPLY_WITH(crag_open_reply, .engines = 1, .raw_packets = 1);
		out->fds = (struct crag_fds){
			3, {dup(page_fd), dup(doorbell_fd), new_stream(&fake.events)}};
		break;
	case CRAG_OP_MAP_ARENA:
		REPLY_WITH(crag_arena_reply, ARENA_SIZE);
		out->fds = (struct crag_fds){1, {dup(arena_fd)}};
		break;
	case CRAG_OP_DESTROY:
		destroy(request);
		break;
	case CRAG_OP_REG_MR:
	case CRAG_OP_REREG_MR:
		fake.mr = *(const struct crag_mr_request *)request;
		fake.mr_had_file = in->fds.count;
		REPLY(crag_key_reply, new_key(fake.mr.handle));
		break;
	case CRAG_OP_OPEN_RELAY:
		REPLY_WITH(crag_relay_reply, place(sizeof(struct crag_relay_ring)));
		out->fds = (struct crag_fds){1, {new_stream(&fake.relay)}};
		break;
	case CRAG_OP_ALLOC_MW:
		REPLY(crag_key_reply, new_key(0));
		break;
	case CRAG_OP_CREATE_CHANNEL:
		REPLY_WITH(crag_handle_reply, new_handle());
		out->fds = (struct crag_fds){1, {new_stream(&fake.objects[handles].channel)}};
		break;
	case CRAG_OP_CREATE_CQ:
		REPLY(crag_cq_reply, create_cq(request));
		break;
	case CRAG_OP_RESIZE_CQ:
		REPLY(crag_cq_reply, resize_cq(request));
		break;
	case CRAG_OP_CREATE_QP:
		REPLY(crag_qp_reply, create_qp(request));
		break;
	case CRAG_OP_MODIFY_QP:
		modify_qp(request);
		break;
	case CRAG_OP_CREATE_SRQ:
		REPLY(crag_srq_reply, create_srq(request));
		break;
	case CRAG_OP_CREATE_AH:
		REPLY_WITH(crag_ah_reply, new_handle(), FAKE_AH_NUMBER);
		break;
	default:
		REPLY_WITH(crag_handle_reply, new_handle());
	}
}

static void
serve(struct pollfd *client)
{
	struct crag_msg out = {.header.status = fake.refusal};
	struct crag_msg in;

	if (crag_msg_receive(client->fd, &in, 0)) {
		shutdown(client->fd, SHUT_RDWR);
		close(client->fd);
		client->fd = -1;
		return;
	}
	fake.refusal = 0;
	if (out.header.status)
		out.header.size = snprintf((char *)out.body, sizeof(out.body), "not today");
	else
		answer(&in, &out);
	crag_msg_send(client->fd, &out, 0);
	crag_fds_close(&in.fds);
	crag_fds_close(&out.fds);
}

/* Ends when the listening socket is shut down. */
static void *
run(void *unused)
{
	while (TEMP_FAILURE_RETRY(poll(sockets, MAX_SOCKETS, -1)) > 0 &&
	       !(sockets[0].revents & POLLHUP)) {
		for (int i = 1; i < MAX_SOCKETS; i++) {
			if (sockets[i].revents) {
				serve(&sockets[i]);
			} else if (sockets[i].fd < 0 && sockets[0].revents) {
				sockets[i].fd = accept(sockets[0].fd, NULL, NULL);
				sockets[0].revents = 0;
			}
		}
	}
	return unused;
}

void
fake_start(void)
{
	require(mkdtemp(dir));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", dir);
	setenv("CRAG_SOCKET", address.sun_path, 1);
	fake.page = share(sizeof(*fake.page), &page_fd);
	fake.doorbell = share(sizeof(*fake.doorbell), &doorbell_fd);
	arena = share(ARENA_SIZE, &arena_fd);
	for (int i = 0; i < MAX_SOCKETS; i++)
		sockets[i] = (struct pollfd){.fd = -1, .events = POLLIN};
	sockets[0].fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	require(!bind(sockets[0].fd, (struct sockaddr *)&address, sizeof(address)));
	require(!listen(sockets[0].fd, MAX_SOCKETS));
	require(!pthread_create(&thread, NULL, run, NULL));
	running = true;
}

void
fake_stop(void)
{
	if (!running)
		return;
	running = false;
	shutdown(sockets[0].fd, SHUT_RDWR);
	pthread_join(thread, NULL);
	unlink(address.sun_path);
	rmdir(dir);
	fake.page->owner = FUTEX_OWNER_DIED;
	for (int i = 0; i < MAX_SOCKETS; i++)
		if (sockets[i].fd >= 0)
			close(sockets[i].fd);
	for (int i = 0; i < FAKE_OBJECTS; i++)
		if (fake.objects[i].channel)
			close(fake.objects[i].channel);
	close(fake.events);
}

struct crag_qp_shared *
fake_qp_shared(struct ibv_qp *qp)
{
	return (void *)(arena + fake.objects[qp->handle].qp.shared.offset);
}

struct crag_cq_shared *
fake_cq_shared(struct ibv_cq *cq)
{
	return (void *)(arena + fake.objects[cq->handle].cq.shared.offset);
}

struct crag_send_wqe *
fake_send(struct ibv_qp *qp, uint32_t position)
{
	return published(&fake.objects[qp->handle].qp.sq, position);
}

struct crag_recv_wqe *
fake_receive(uint32_t handle, uint32_t position)
{
	return published(&fake.objects[handle].receives, position);
}

void
fake_complete(struct ibv_cq *cq, const struct crag_cqe_timed *entry)
{
	const size_t body = offsetof(struct crag_cqe, queue);
	struct fake_object *object = &fake.objects[cq->handle];
	struct crag_cqe *cqe = slot(&object->cq.ring, object->produced);

	require(object->produced - fake_cq_shared(cq)->consumed < object->cq.ring.slots);
	memcpy((char *)cqe + body, (const char *)entry + body, object->cq.ring.stride - body);
	cqe->seq = ++object->produced;
}
