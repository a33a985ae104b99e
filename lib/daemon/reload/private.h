/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/daemon/reload ask of each other. */
#pragma once

#include "daemon/reload/reload.h"
#include "daemon/session/request.h"

/* How the daemon was started. */
struct origin {
	struct settings settings;
	char *const *options;
	const char *file;
	struct eal_choices eal;
};

/* One reload. It belongs to the reload's thread, or to the control thread for which that waits. */
struct proposal {
	const char *file;
	struct settings read;
	struct settings next; /* the running settings, with those of `read` that can change */
	uint32_t added[CRAG_MAX_DEVICES]; /* a bit for each address that a device has prepared */
	struct crag_reload_outcome outcome;
};

/*
 * proposal.c: for the reload's thread; it can block. Fills in a proposal of zeros, with the outcome
 * that it will have if every device accepts it. Returns false if it is refused.
 */
bool crag_proposal_make(struct proposal *proposal, const struct origin *origin,
			const struct settings *running, unsigned int devices);
/* A class's number is the lane in which its QPs are served, so it stays with its name. */
void crag_keep_class_numbers(struct crag_qos *next, const struct crag_qos *old);
/* `line` is that of the file, or 0. Returns false. */
bool crag_proposal_refuse(struct proposal *proposal, unsigned int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void crag_proposal_warn(struct proposal *proposal, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * apply.c: for a control thread. Preparing does all that can fail, and may refuse the proposal. One
 * of the other two follows it in either case.
 */
typedef void reload_step(struct crag_device *device, struct proposal *proposal);
reload_step crag_reload_prepare, crag_reload_undo, crag_reload_commit;

/* addresses.c: its parts of those. The device still has its old settings. */
reload_step crag_addresses_prepare, crag_addresses_undo, crag_addresses_commit;

/* engines.c: gives the engines the congestion settings and weights of the device's `config`. */
void crag_reload_engines(struct crag_device *device);
