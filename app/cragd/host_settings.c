/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings that say what the daemon takes of its host. */
#include "values.h"

static bool
parse_idle(struct settings *settings, const char *text)
{
	for (enum crag_idle_mode mode = 0; mode < CRAG_IDLE_END; mode++) {
		settings->config.idle = mode;
		if (!strcasecmp(text, crag_idle_names[mode]))
			return true;
	}
	return refuse(settings, "give auto, spin, yield, nap or sleep");
}

static void
show_idle(SHOW)
{
	fputs(crag_idle_names[config->idle], out);
}

const struct setting host_settings[] = {
	{"idle", 0, parse_idle, show_idle, "MODE",
	 "what an idle engine does: auto (default), spin, yield, nap or sleep"},
	{0},
};
