/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture's life: a ring for each engine, in a file that the daemon shares with the reader. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/monitor/monitor.h"
#include "datapath/io/capture.h"
#include "roce/cm/mad.h"

/* The engines share the first, but none gets less than the second. */
#define ALL_RINGS_SIZE (32u << 20)
#define LEAST_RING_SIZE (4u << 20)

struct crag_capture {
	struct lane {
		_Alignas(CRAG_CACHE_LINE) struct crag_recorder recorder;
	} engines[CRAG_MAX_ENGINES];
	const struct crag_client *reader;
	uint32_t qpn;
	unsigned int rings; /* a successor with fewer engines leaves the last ones empty */
	int file;
	void *memory;
	size_t size;
};

static struct crag_capture_filter
filter_for(uint32_t qpn, const struct crag_held_qp *held)
{
	if (!held || !held->hop)
		return (struct crag_capture_filter){.qpn = qpn};
	return (struct crag_capture_filter){qpn, true, held->peer_qpn, held->peer};
}

static void
close_file(const struct crag_capture *capture)
{
	munmap(capture->memory, capture->size);
	close(capture->file);
}

static int
start(struct crag_client_request *request, struct crag_capture *capture,
      const struct crag_held_qp *held)
{
	const struct crag_capture_request *body = request->body;
	struct crag_device *device = request->device;
	uint32_t rings = device->shared.worker_count, size = ALL_RINGS_SIZE;

	while (size > LEAST_RING_SIZE && size * rings > ALL_RINGS_SIZE)
		size /= 2;

	size_t stride = sizeof(struct crag_capture_ring) + size;

	*capture = (struct crag_capture){.reader = request->client,
					 .qpn = body->qpn,
					 .rings = rings,
					 .size = rings * stride};

	int fd = crag_memfd_create("crag-capture", capture->size, &capture->memory);

	if (fd < 0)
		return fd;
	capture->file = fd;

	int err = crag_reply_share(request, fd);

	if (err) {
		close_file(capture);
		return err;
	}
	*(struct crag_capture_reply *)request->reply = (struct crag_capture_reply){rings, size};
	for (unsigned int i = 0; i < rings; i++) {
		capture->engines[i].recorder = (struct crag_recorder){
			.ring = (void *)((uint8_t *)capture->memory + i * stride),
			.size = size,
			.snap_length = body->snap_length ?: CRAG_CAPTURE_MAX_SNAP,
			.filter = filter_for(body->qpn, held),
		};
		crag_engines_set_recorder(device->engines, i, &capture->engines[i].recorder);
	}
	return 0;
}

int
crag_on_capture(struct crag_client_request *request)
{
	const struct crag_capture_request *body = request->body;
	struct crag_device *device = request->device;
	struct crag_capture *capture = device->monitor->capture;
	const struct crag_held_qp *held = crag_table_find(&device->shared.qps, body->qpn);

	if (!crag_is_administrator(request->client->uid))
		return crag_refuse(request, -EPERM,
				   "a capture shows every user's data, so only root and the "
				   "daemon's user may take one: use sudo");
	if (capture)
		return crag_refuse(request, -EBUSY,
				   "pid %d is capturing on %s already: end it first",
				   capture->reader->pid, device->name);
	if (body->snap_length > CRAG_CAPTURE_MAX_SNAP)
		return crag_refuse(request, -EINVAL, "the snap length is at most %u",
				   CRAG_CAPTURE_MAX_SNAP);
	if (body->qpn > CRAG_MAD_QPN && !held)
		return crag_refuse(request, -ENOENT, "%s has no QP %u: see crag qps", device->name,
				   body->qpn);
	if (held && held->qp.type == IBV_QPT_RAW_PACKET)
		return crag_refuse(request, -EINVAL,
				   "the frames of a raw packet QP do not name it: capture all, "
				   "and filter them in tshark");
	capture = aligned_alloc(_Alignof(struct crag_capture), sizeof(*capture));

	int err = capture ? start(request, capture, held) : -ENOMEM;

	if (err) {
		free(capture);
		return crag_refuse(request, err,
				   "the daemon cannot make the capture's rings (%s): raise its "
				   "limits of memory and open files",
				   strerror(-err));
	}
	device->monitor->capture = capture;
	return 0;
}

void
crag_capture_end(struct crag_client *client)
{
	struct crag_device *device = client->device;
	struct crag_capture *capture = device->monitor->capture;

	if (!capture || capture->reader != client)
		return;
	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		crag_engines_set_recorder(device->engines, i, NULL);
	close_file(capture);
	free(capture);
	device->monitor->capture = NULL;
}

int
crag_on_capture_end(struct crag_client_request *request)
{
	crag_capture_end(request->client);
	return 0;
}

struct filter_change {
	struct crag_recorder *recorder;
	struct crag_capture_filter filter;
};

static int
set_filter(void *argument)
{
	struct filter_change *change = argument;

	change->recorder->filter = change->filter;
	return 0;
}

void
crag_capture_follow(struct crag_device *device, const struct crag_held_qp *held)
{
	struct crag_capture *capture = device->monitor->capture;

	if (!capture || capture->qpn != held->qp.entry.number)
		return;
	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		crag_engines_call(device->engines, i, set_filter,
				  &(struct filter_change){&capture->engines[i].recorder,
							  filter_for(capture->qpn, held)});
}

json_t *
crag_capture_describe(const struct crag_device *device)
{
	const struct crag_capture *capture = device->monitor->capture;
	uint64_t dropped = 0;

	if (!capture)
		return json_null();
	for (unsigned int i = 0; i < capture->rings; i++)
		dropped += capture->engines[i].recorder.ring->dropped;
	return json_pack("{si sI}", "pid", capture->reader->pid, "dropped", (json_int_t)dropped);
}

static CRAG_LAYOUT(lane, CRAG_LINK(lane, recorder.ring));
static CRAG_LAYOUT(crag_capture, CRAG_PART(crag_capture, engines, lane),
		   CRAG_LINK(crag_capture, reader), CRAG_FILE(crag_capture, file),
		   CRAG_LINK(crag_capture, memory));

void
crag_capture_carry(struct crag_image *image, struct crag_device *device)
{
	struct crag_capture *capture = CRAG_CARRY(image, crag_capture, device->monitor->capture);

	if (!capture)
		return;
	crag_memfd_carry(image, capture->file, capture->size, capture->memory);
	if (capture->rings < device->shared.worker_count)
		crag_image_refuse(image,
				  "the capture on %s has no rings for more engines: end it first",
				  device->name);
	for (unsigned int i = 0; crag_image_loads(image) && i < device->shared.worker_count; i++)
		crag_engines_adopt_recorder(device->engines, i, &capture->engines[i].recorder);
}
