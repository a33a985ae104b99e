/* SPDX-License-Identifier: BSD-3-Clause */
/* How the operator's reports and captures reach into one engine. */
#include "datapath/engine/private.h"

struct recorder_change {
	struct crag_engine *engine;
	struct crag_recorder *recorder;
};

static int
set_recorder(void *argument)
{
	struct recorder_change *change = argument;

	change->engine->io.recorder = change->recorder;
	return 0;
}

void
crag_engines_set_recorder(struct crag_engines *all, unsigned int index,
			  struct crag_recorder *recorder)
{
	crag_engines_call(all, index, set_recorder,
			  &(struct recorder_change){all->engine[index], recorder});
}

void
crag_engines_adopt_recorder(struct crag_engines *all, unsigned int index,
			    struct crag_recorder *recorder)
{
	set_recorder(&(struct recorder_change){all->engine[index], recorder});
}

uint64_t
crag_engines_busy_ns(const struct crag_engines *all, unsigned int index)
{
	return all->engine[index]->busy_ns;
}
