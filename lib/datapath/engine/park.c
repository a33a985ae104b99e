/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps all engines off the port for a while. Each engine calls the next and waits for it, and the
 * last makes the change, so the loop needs no check of its own for this.
 */
#include "datapath/engine/private.h"

struct change {
	struct crag_engines *all;
	unsigned int parked;
	int (*function)(void *);
	void *argument;
};

static int
park(void *argument)
{
	struct change *change = argument;
	struct crag_engines *all = change->all;
	const struct crag_port *port = all->config.port;
	struct crag_engine *engine = all->engine[change->parked++];

	crag_hand_over_end(&engine->hand_over, &engine->bells);
	/* The queue's interrupt goes with the queue. */
	crag_wakeup_close(&engine->sleep.port);
	engine->sleep.port = (struct crag_wakeup){.fd = -1};

	int err = change->parked < all->io.count
			  ? crag_engines_call(all, change->parked, park, change)
			  : change->function(change->argument);

	engine->io.has_queue = !port->offline && engine->index < port->queues;
	if (engine->io.has_queue && all->io.sleeps)
		crag_wakeup_open(port, engine->index, &engine->sleep.port);
	engine->io.stalled_since = 0;
	return err;
}

int
crag_engines_change_port(struct crag_engines *all, int (*function)(void *), void *argument)
{
	return crag_engines_call(all, 0, park, &(struct change){all, 0, function, argument});
}
