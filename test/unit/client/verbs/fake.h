/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in for the daemon. A thread grants control requests; the test itself plays the engine,
 * reading the rings and writing completions.
 */
#pragma once

#include <stdbool.h>

#include <infiniband/verbs.h>

#include "abi/memory.h"
#include "abi/socket.h"

#define FAKE_OBJECTS 64
#define FAKE_SEND_STRIDE 128
#define FAKE_GUID 0x0102030405060708
#define FAKE_GID_INDEX 3 /* the only one in use, for 192.0.2.1 */
#define FAKE_AH_NUMBER 77

struct fake_object {
	struct crag_cq_reply cq;
	uint32_t produced;
	int channel; /* the daemon's end */
	struct crag_qp_reply qp;
	struct crag_ring_place receives;
};

extern struct fake {
	struct crag_device_page *page;
	struct crag_doorbell *doorbell;
	int events;
	int relay;
	struct fake_object objects[FAKE_OBJECTS]; /* by handle */

	/* What the last request of its kind said. */
	struct crag_mr_request mr;
	bool mr_had_file;
	struct crag_modify_request modify;

	int refusal; /* the status of the next reply */
	atomic_uint destroyed;
} fake;

/* Also points CRAG_SOCKET at it. */
void fake_start(void);
/* Ends as a killed daemon does. Does nothing the second time. */
void fake_stop(void);

struct crag_qp_shared *fake_qp_shared(struct ibv_qp *qp);
struct crag_cq_shared *fake_cq_shared(struct ibv_cq *cq);
/* These return NULL if the library has not published the position. */
struct crag_send_wqe *fake_send(struct ibv_qp *qp, uint32_t position);
struct crag_recv_wqe *fake_receive(uint32_t handle, uint32_t position);

void fake_complete(struct ibv_cq *cq, const struct crag_cqe_timed *entry);
