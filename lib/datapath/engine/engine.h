/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's engines, one on each lcore, and the thread that carries frames between them and the
 * kernel. Only the control thread calls these, unless it says otherwise.
 */
#pragma once

#include "datapath/engine/idle.h"
#include "port/port.h"
#include "roce/core/worker.h"

struct crag_cm_datagram;
struct crag_engines;
struct crag_recorder;

struct crag_engines_config {
	const struct crag_port *port;
	struct crag_shared *shared;
	struct crag_device_page *page;
	enum crag_idle_mode idle;
	int tap;		    /* or -1 */
	const unsigned int *lcores; /* read only while the engines are made */
	unsigned int lcore_count;
};

/* A client's doorbell, as one engine polls it. */
struct crag_bell_link {
	LIST_ENTRY(crag_bell_link) link;
	struct crag_doorbell *bell;
	unsigned int engine;
	_Atomic bool has_alarm; /* else the engine only naps, and keeps polling the doorbell */
};

extern const struct crag_layout crag_bell_link_layout;

/* Runs in every round of engine 0, and returns whether it found work. */
struct crag_hook {
	bool (*run)(struct crag_hook *hook, uint64_t now);
};

/* The most packet buffers that `count` engines hold outside the port's rings. */
unsigned int crag_engines_buffers(unsigned int count);

/* Makes an engine for each of the lcores, and their workers in `shared`. */
int crag_engines_create(const struct crag_engines_config *config, struct crag_engines **engines);
void crag_engines_destroy(struct crag_engines *engines);

/* For the main lcore: starts the engines of the other lcores. */
void crag_engines_launch(struct crag_engines *engines);
/* Then runs that of the main lcore, if it is among these, until crag_engines_stop. */
void crag_engines_run(struct crag_engines *engines);
/* For a thread of its own: serves the tap until crag_engines_stop. */
void crag_engines_serve_tap(struct crag_engines *engines);
void crag_engines_stop(struct crag_engines *engines);

/* Has an engine call `function` between two rounds, and waits for its result. */
int crag_engines_call(struct crag_engines *engines, unsigned int index, int (*function)(void *),
		      void *argument);
/* Returns when every engine has ended the round that it was in. */
void crag_engines_wait(struct crag_engines *engines);
/*
 * Holds every engine between two rounds while `function` changes the port's queues, and returns its
 * result. It runs on an engine's thread. The engines keep off a port that it leaves offline.
 */
int crag_engines_change_port(struct crag_engines *engines, int (*function)(void *), void *argument);

/*
 * The same for a restart. Frames between the device's own QPs are delivered first, and the time is
 * not held against any QP's peer.
 */
int crag_engines_hold(struct crag_engines *engines, int (*function)(void *), void *argument);
/* While they are held, or in a successor before they run. The QPs are their owners' to carry. */
void crag_engines_carry(struct crag_image *image, struct crag_engines *engines);
/* In a successor before they run, for a client's `count` links and its alarm, if they have one. */
int crag_engines_adopt_bells(struct crag_engines *engines, struct crag_bell_link *links,
			     unsigned int count, int alarm);

void crag_engines_add_bell(struct crag_engines *engines, struct crag_bell_link *link);
void crag_engines_remove_bell(struct crag_engines *engines, struct crag_bell_link *link);

/*
 * Only where engines sleep. Returns an eventfd with which a client wakes them. `links` are the
 * client's.
 */
int crag_engines_add_alarm(struct crag_engines *engines, struct crag_bell_link *links,
			   unsigned int count);
void crag_engines_remove_alarm(struct crag_engines *engines, int alarm);

/* Sends a frame that shows the switches where this MAC is now. */
void crag_engines_announce(struct crag_engines *engines, const uint8_t mac[6]);

/* Any thread may call this. A hook that removes itself is not called again. */
void crag_engines_set_hook(struct crag_engines *engines, struct crag_hook *hook);

/* Readable while datagrams for the connection manager wait, and until none is found. */
int crag_engines_mad_fd(const struct crag_engines *engines);
bool crag_engines_next_mad(struct crag_engines *engines, struct crag_cm_datagram *datagram);
/* To this host's own QP 1, and to another's. Both return -ENOBUFS when there is no room. */
int crag_engines_loop_mad(struct crag_engines *engines, const struct crag_cm_datagram *datagram);
int crag_engines_send_mad(struct crag_engines *engines, const struct crag_route *route,
			  uint64_t hop, const uint8_t *mad);
/* Returns when those have been offered to the port. */
void crag_engines_flush(struct crag_engines *engines);

/* The control thread's own. */
struct crag_counters *crag_engines_control_counters(struct crag_engines *engines);
/* The sum over all threads. */
uint64_t crag_engines_counter(const struct crag_engines *engines, enum crag_counter which);
/* Any thread may ask how long an engine has spent in rounds that found work. */
uint64_t crag_engines_busy_ns(const struct crag_engines *engines, unsigned int index);
/* Has an engine copy its frames to `recorder` from its next round on; NULL ends that. */
void crag_engines_set_recorder(struct crag_engines *engines, unsigned int index,
			       struct crag_recorder *recorder);
unsigned int crag_engines_lcore(const struct crag_engines *engines, unsigned int index);
/* The same in a successor, before the engines run. */
void crag_engines_adopt_recorder(struct crag_engines *engines, unsigned int index,
				 struct crag_recorder *recorder);

/* How a frame reaches the engine in its sleep. NULL if it never sleeps, or has no queue. */
const char *crag_engines_wakeup(const struct crag_engines *engines, unsigned int index);
enum crag_idle_mode crag_engines_idle_mode(const struct crag_engines *engines, unsigned int index);
