/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Asks whether an IP packet of some size reaches a host unfragmented. The kernel sends it through
 * the device's interface, so it takes RoCE's link and route. Main thread only.
 */
#pragma once

#include <stdbool.h>

#include "abi/cm.h"

struct echo {
	int fd;
	int family;
	int type; /* of the socket */
	bool udp; /* "port unreachable" is the answer */
	uint16_t sequence;
};

struct echo_result {
	enum {
		ECHO_TIMEOUT,
		ECHO_REPLIED,
		ECHO_TOO_BIG,
		ECHO_FRAGMENTED
	} outcome;
	unsigned int mtu; /* of the last two: the router's, or the largest fragment */
	char router[INET6_ADDRSTRLEN];
};

/* Returns 0 or a negative errno. */
int echo_open(struct echo *echo, const union crag_cm_address *source,
	      const union crag_cm_address *destination);
/* The same with UDP, so that a reply is the host's refusal of that port. */
int echo_open_udp(struct echo *echo, const union crag_cm_address *source,
		  const union crag_cm_address *destination, uint16_t port);
/* `size` includes the IP header, and is at most 9000. */
struct echo_result echo_request(struct echo *echo, unsigned int size, double seconds);
void echo_close(struct echo *echo);

/* Returns `text`. */
const char *address_format(const union crag_cm_address *address, char text[INET6_ADDRSTRLEN]);
