/* SPDX-License-Identifier: BSD-3-Clause */
/* The XDP program that picks out a device's RoCE frames, and its maps. For the control thread. */
#pragma once

#include "roce/wire/address.h"

/* Descriptors, or -1. The kernel removes each thing when its descriptor is closed. */
struct xdp_program {
	int addresses; /* the set of destinations that are the device's */
	int sockets;   /* by receive queue */
	int code;
	int link;
};

#define XDP_NO_PROGRAM ((struct xdp_program){-1, -1, -1, -1})

int crag_xdp_load(struct xdp_program *program, unsigned int queues, bool roce_v1);
/* In the NIC's driver. Returns -EBUSY if the interface has a program. */
int crag_xdp_attach(struct xdp_program *program, unsigned int ifindex);
/* Puts it in the place of whatever program its `link` has. The NIC's driver notices no gap. */
int crag_xdp_replace(const struct xdp_program *program);
void crag_xdp_unload(struct xdp_program *program);

int crag_xdp_set_socket(const struct xdp_program *program, unsigned int queue, int sock);
int crag_xdp_set_addresses(const struct xdp_program *program, const struct crag_net_gid *list,
			   unsigned int count);

/* Describes the program that an interface has. */
void crag_xdp_name_attached(unsigned int ifindex, char *text, size_t size);
