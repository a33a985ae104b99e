/* SPDX-License-Identifier: BSD-3-Clause */
/* What the daemon shows its operator: reports, the listing, telemetry and captures. Control thread.
 */
#pragma once

#include <jansson.h>
#include <unistd.h>

#include "daemon/objects/objects.h"

struct crag_monitor {
	struct crag_device *device;
	struct crag_source timer;
	/* The engines' busy times at the last two ticks, the older first. */
	struct crag_load_sample {
		uint64_t at;
		uint64_t busy_ns[CRAG_MAX_ENGINES];
	} samples[2];
	struct crag_capture *capture; /* or NULL */
};

extern const struct crag_module crag_monitor_module;

/* Root and the daemon's user see every client; others only their own. */
static inline bool
crag_may_see(const struct crag_client *viewer, uid_t owner)
{
	return viewer->uid == owner || crag_is_administrator(viewer->uid);
}

/* load.c: samples the engines' busy times each second. */
int crag_load_watch(struct crag_monitor *monitor);
/* Begins the samples anew. */
void crag_load_reset(struct crag_monitor *monitor);
/* The share of the last one to two seconds in which an engine had work. */
unsigned int crag_monitor_busy_percent(const struct crag_device *device, unsigned int engine);

/* reply.c: these answer with a file, since the daemon must not wait for its reader. The first takes
 * the document, which may be NULL. */
int crag_reply_json(struct crag_client_request *request, json_t *document);
int crag_reply_file(struct crag_client_request *request, const struct iovec *parts, int count);

crag_handler crag_on_status, crag_on_stats, crag_on_listing, crag_on_capture, crag_on_capture_end;

/* stats.c */
extern const char *const crag_counter_names[CRAG_COUNTER_END];
json_t *crag_stats_engines(const struct crag_device *device);

/* capture.c: ends the client's capture, if it has one. */
void crag_capture_end(struct crag_client *client);
void crag_capture_carry(struct crag_image *image, struct crag_device *device);
/* Call it when a QP's peer may have changed. */
void crag_capture_follow(struct crag_device *device, const struct crag_held_qp *held);
/* JSON's null while none runs. */
json_t *crag_capture_describe(const struct crag_device *device);

/* telemetry.c: for the main thread. On return from the second, no query reads the device. */
void crag_telemetry_add(const struct crag_device *device);
void crag_telemetry_remove(const struct crag_device *device);
/* Once in a restart: passes the socket's path on. */
void crag_telemetry_carry(struct crag_image *image);
