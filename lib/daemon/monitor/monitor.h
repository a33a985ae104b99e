/* SPDX-License-Identifier: BSD-3-Clause */
/* What the daemon shows its operator: reports, the listing, telemetry and captures. Control thread.
 */
#pragma once

#include <jansson.h>
#include <unistd.h>

#include "daemon/session/object.h"

struct crag_monitor {
	struct crag_daemon *daemon;
	struct crag_source timer;
	/* The engines' busy times at the last two ticks, the older first. */
	struct crag_load_sample {
		uint64_t at;
		uint64_t busy_ns[CRAG_MAX_ENGINES];
	} samples[2];
	struct crag_capture *capture; /* or NULL */
};

/* Root and the daemon's user see every client; others only their own. */
static inline bool
crag_is_operator(const struct crag_client *client)
{
	return client->uid == 0 || client->uid == client->daemon->uid;
}

static inline bool
crag_may_see(const struct crag_client *viewer, uid_t owner)
{
	return viewer->uid == owner || crag_is_operator(viewer);
}

/* monitor.c: the share of the last one to two seconds in which an engine had work. */
unsigned int crag_monitor_busy_percent(const struct crag_daemon *daemon, unsigned int engine);
/* These answer with a file, since the daemon must not wait for its reader. The first takes the
 * document, which may be NULL. */
int crag_reply_json(struct crag_request *request, json_t *document);
int crag_reply_file(struct crag_request *request, const struct iovec *parts, int count);

/* listing.c */
struct crag_listing_traffic crag_listing_traffic_of(const struct crag_qp *qp);

/* stats.c */
extern const char *const crag_counter_names[CRAG_COUNTER_END];
json_t *crag_stats_engines(const struct crag_daemon *daemon);

/* capture.c: null while none runs. */
json_t *crag_capture_describe(const struct crag_daemon *daemon);

/* telemetry.c: for the main thread. On return from the second, no query reads the device. */
void crag_telemetry_add(const struct crag_daemon *daemon);
void crag_telemetry_remove(const struct crag_daemon *daemon);
