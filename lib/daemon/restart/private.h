/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/daemon/restart ask of each other. */
#pragma once

#include "daemon/cm/manager.h"
#include "daemon/restart/restart.h"

#define MS 1000000ull
#define SECONDS (1000 * MS)
#define NEVER UINT64_MAX

/* Names the successor's end of the channel. */
#define CHANNEL_VARIABLE "CRAG_PREDECESSOR"

static inline uint64_t
now_ns(void)
{
	return crag_clock_ns(CLOCK_MONOTONIC);
}

/* The first three and the greeting are the same in every version, so that any can replace any. */
enum message {
	GREETING = 1, /* with the descriptors of enum greeting_fd */
	FAILED,	      /* the successor's reason, as text */
	GREETED,      /* it has read its settings, and accepts the formats */
	FILES,	      /* struct file_list, and those descriptors */
	RING,	      /* the same for one io_uring, which the successor fetches */
	IMAGE, /* a memfd, after the files that it names: first the heritage, later the state */
	PREPARED,
	PAUSED,
	GIVEN, /* the ports */
	TAKEN, /* from here on, the devices are the successor's */
	SERVING,
};

struct greeting {
	uint64_t image_format;
	uint32_t abi_version;
	uint32_t is_plain; /* the successor waits for the predecessor's end, and starts afresh */
	int32_t pid;
	char reason[380]; /* for which the restart is plain */
};

enum greeting_fd {
	GREETING_LINEAGE,
	GREETING_ASKER,
	GREETING_LOCK
};

/* What the first image holds. */
struct estate {
	struct crag_heritage heritage[CRAG_MAX_DEVICES];
	unsigned int count;
	int iova_mode;
	/* What the successor will need. New pages would otherwise take most of the pause. */
	size_t heap_bytes;
	size_t qp_bytes[CRAG_MAX_DEVICES];
};

/* channel.c. All return 0 or a negative errno. */
struct channel {
	int sock;
	uint64_t deadline; /* after which calls give -ETIMEDOUT */
	pid_t peer;
	char failure[CRAG_WHY_MAX + 64]; /* after -ECANCELED, what FAILED said */
};

int crag_channel_send(struct channel *channel, enum message type, const void *body, size_t size,
		      const struct crag_fds *fds);
/* `msg` may be NULL for a type that has no content. */
int crag_channel_expect(struct channel *channel, enum message type, struct crag_msg *msg);

typedef void image_walk(struct crag_image *image, void *argument);
/* A file for one image, with pages for that many bytes; or NULL. One at a time. */
FILE *crag_channel_make_file(size_t size);
int crag_channel_send_image(struct channel *channel, FILE *file, image_walk *walk, void *argument);
struct arrived_image {
	FILE *file;
	int *files;
	int file_limit;
};
int crag_channel_receive_image(struct channel *channel, struct arrived_image *arrived);
/* Reads and links it, and frees what has arrived. */
struct crag_image *crag_channel_load(struct arrived_image *arrived, image_walk *walk,
				     void *argument, crag_image_refusal *refuse);

/* starter.c. The last two are for the restart's thread. */
int crag_starter_open(char **argv);
const char *crag_starter_program(void);
/* Starts a successor with the other end of a new channel. */
int crag_starter_spawn(struct channel *channel);
/* Kills it, closes the channel, and returns its status as wait does. */
int crag_starter_kill(struct channel *channel);

/* stand_in.c. The lineage is a socket over which each daemon names its successor to the stand-in.
 */
int crag_lineage_open(void);
void crag_lineage_join(int lineage);
int crag_lineage_fd(void);
/* From now on, the stand-in's death kills this process. */
void crag_lineage_claim(void);
/* A signal that has come and not been taken goes to the successor. */
_Noreturn void crag_lineage_leave(pid_t successor);

/* hold.c: the restart's thread has every control thread take a step. False if one does not. */
int crag_hold_join(struct crag_device *device);
void crag_hold_leave(struct crag_device *device);
unsigned int crag_hold_device_count(void);
/* Its own thread may be using it, unless it is held. */
struct crag_device *crag_hold_device(unsigned int number);

typedef void device_step(struct crag_device *device, void *argument);
bool crag_hold_call(device_step *step, void *argument);
/* The same, but the threads then serve nobody until the release. The second stops the engines too.
 */
bool crag_hold_clients(device_step *step, void *argument);
void crag_hold_engines(void);
void crag_hold_release(void);

/* patience.c: for a control thread. */
struct survey {
	uint64_t patience_ns; /* of the least patient peer, or NEVER */
	uint32_t qpn;	      /* of a QP that leads to it */
	struct crag_gid peer;
	uint32_t largest_mtu;
};

void crag_patience_survey(struct crag_device *device, uint64_t until, struct survey *survey);
/* Asks the peers that have not yet agreed to wait until then, and returns their number. */
unsigned int crag_patience_ask(struct crag_device *device, uint64_t until, bool sends);
void crag_patience_end(struct crag_device *device);
bool crag_patience_takes_mad(struct crag_device *device, const struct crag_cm_datagram *datagram);

/* predecessor.c: for the restart's thread. Each returns the successor's pid, or else 0. */
struct attempt {
	bool force;
	int asker; /* the pipe for the outcome */
	struct crag_reload_outcome outcome;
	bool can_be_plain; /* the refusal is one that a plain restart overcomes */
	char reason[CRAG_WHY_MAX + 128];
};

pid_t crag_hand_over(struct attempt *attempt);
/* The successor then waits for this process to end. */
pid_t crag_appoint_heir(struct attempt *attempt);
/* The walks of the two images. */
image_walk crag_estate_carry, crag_devices_carry;

/* successor.c: a descriptor that hangs up when the predecessor has gone, or -1. */
int crag_successor_watch_predecessor(void);
/* For each control thread, as it begins to serve. */
void crag_successor_serves(struct crag_device *device);
