/* SPDX-License-Identifier: BSD-3-Clause */
#include "path_mtu.h"

#include "clock.h"
#include "roce/wire/headers.h"

#define LEAST_MTU 256
#define SMALL_PACKET 64
#define TRIES 3
/* A large packet is waited for this long, plus some of the small one's round trips. */
#define LEAST_WAIT 0.2
#define ROUND_TRIPS 4
/* Hosts send about one "port unreachable" a second, once a first few are spent. */
#define LEAST_UDP_WAIT 0.6

unsigned int
path_mtu_link(unsigned int mtu)
{
	return mtu + CRAG_MAX_OVERHEAD;
}

static struct echo_result
echo_with_retries(struct echo *echo, unsigned int size, double seconds)
{
	struct echo_result result = {.outcome = ECHO_TIMEOUT};

	if (echo->udp && seconds < LEAST_UDP_WAIT)
		seconds = LEAST_UDP_WAIT;
	for (int i = 0; i < TRIES && result.outcome == ECHO_TIMEOUT; i++)
		result = echo_request(echo, size, seconds);
	return result;
}

bool
path_mtu_echoes(struct echo *echo, double seconds)
{
	return echo_with_retries(echo, SMALL_PACKET, seconds / TRIES).outcome == ECHO_REPLIED;
}

struct path_mtu
path_mtu_find(const struct crag_cm_info *path, unsigned int most, double seconds)
{
	struct path_mtu found = {0};
	double start = clock_seconds();
	struct echo echo;

	if (echo_open(&echo, &path->source, &path->destination))
		return found;
	found.both_ways = !echo.udp;
	found.replies = path_mtu_echoes(&echo, seconds);

	double wait = LEAST_WAIT + ROUND_TRIPS * (clock_seconds() - start);
	bool silent = false; /* no error came for the last size that failed */

	for (unsigned int mtu = most; found.replies && !found.mtu && mtu >= LEAST_MTU; mtu /= 2) {
		struct echo_result result = echo_with_retries(&echo, path_mtu_link(mtu),
							      wait < seconds ? wait : seconds);

		if (result.outcome == ECHO_REPLIED)
			found.mtu = mtu;
		else if (result.outcome != ECHO_TIMEOUT || found.obstacle.outcome == ECHO_TIMEOUT)
			found.obstacle = result;
		silent = found.mtu ? silent : result.outcome == ECHO_TIMEOUT;
	}
	/* The waits were short, and a busy host may have been silent for as long. */
	for (unsigned int mtu = found.mtu ? 2 * found.mtu : LEAST_MTU;
	     silent && mtu <= most &&
	     echo_request(&echo, path_mtu_link(mtu), seconds).outcome == ECHO_REPLIED;
	     mtu *= 2)
		found.mtu = mtu;
	echo_close(&echo);
	return found;
}
