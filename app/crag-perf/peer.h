/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream between the two ends, on which they agree on a test and wait for each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "roce/wire/address.h"

struct perf_peer {
	int fd;
	bool leads;
};

/* These return a socket, or -1 when they have logged why not. */
int perf_peer_listen(uint16_t port);
int perf_peer_accept(int listener);
int perf_peer_connect(const char *address, uint16_t port);

/* Makes sure that the other end is the same crag-perf. */
bool perf_peer_greet(const struct perf_peer *peer);
/* This end's address, if the stream is TCP. */
bool perf_peer_address(const struct perf_peer *peer, struct crag_gid *gid);

/* These two fail without a word. */
bool perf_peer_send(const struct perf_peer *peer, const void *bytes, size_t size);
bool perf_peer_receive(const struct perf_peer *peer, void *bytes, size_t size);

/* Sends `mine` and receives as many bytes, so it is also where the ends wait for each other. */
bool perf_peer_swap(const struct perf_peer *peer, const void *mine, void *theirs, size_t size);
bool perf_peer_meet(const struct perf_peer *peer);
