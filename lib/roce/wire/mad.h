/* SPDX-License-Identifier: BSD-3-Clause */
/* Management datagrams (MADs), which connection managers exchange over QP 1. */
#pragma once

#include "roce/wire/address.h"

#define CRAG_MAD_SIZE 256
#define CRAG_MAD_QPN 1
#define CRAG_MAD_QKEY 0x80010000u

/* A MAD that has come, and the headers that it had. */
struct crag_cm_datagram {
	struct crag_gid source;
	struct crag_gid destination;
	uint16_t vlan; /* or CRAG_NO_VLAN */
	bool roce_v1;
	bool local; /* this host sent it */
	uint8_t bytes[CRAG_MAD_SIZE];
};
