/* SPDX-License-Identifier: BSD-3-Clause */
/* A device in a namespace of its own, with one peer on its link. */
#pragma once

#include <linux/virtio_net.h>
#include <sys/uio.h>

#include "daemon/net/net.h"
#include "namespace.h"

#define FIXTURE .init = open_device, .fini = close_device, .timeout = 30

extern struct crag_net *net;
extern const struct crag_net_config device_config;
/* All that crag_net_process has reported. */
extern unsigned int changes;

/* It answers ARP and neighbour solicitations for any address, but not probes for duplicates. */
extern struct peer {
	uint8_t mac[6];
	bool silent;
	unsigned int questions;
	unsigned int igmp_reports;
} peer;

void open_device(void);
void reopen_with_roce_v1(void);
void close_device(void);

/* Waits for one event or frame, and handles it. The test's timeout bounds the wait. */
void step(void);
#define await(condition)                                                                           \
	while (!(condition))                                                                       \
	step()

void peer_receive(const uint8_t *frame, size_t length);

/* The result lasts for the next few calls. */
const struct crag_gid *gid(const char *text);
/* -1 if it is not listed. */
int index_of(const char *address, bool roce_v1);
/* Returns the index for RoCE v2. */
int add_address(const char *address, unsigned int prefix_length);
