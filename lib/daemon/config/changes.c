/* SPDX-License-Identifier: BSD-3-Clause */
/* Compares two readings of the settings, and carries a setting from one to the other. */
#include <stdlib.h>

#include "daemon/config/settings.h"

/* The printed form is the same however a value was spelt. NULL for want of memory. */
static char *
describe(const struct setting *setting, const struct crag_config *config)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	if (setting->flags & SETTING_OF_SERVICE) {
		for (unsigned int i = 0; i < config->qos.count; i++) {
			fprintf(out, "[%s]", config->qos.classes[i].name);
			setting->show(config, &config->qos.classes[i], out);
		}
	} else if (setting->show) {
		setting->show(config, NULL, out);
	}
	fclose(out);
	return text;
}

bool
setting_differs(const struct setting *setting, const struct settings *a, const struct settings *b)
{
	char *first = describe(setting, &a->config), *second = describe(setting, &b->config);
	bool differs = !first || !second || strcmp(first, second) != 0;

	free(first);
	free(second);
	return differs;
}

void
setting_copy(const struct setting *setting, struct crag_config *to, const struct crag_config *from)
{
	const struct setting_reload *reload = &setting->reload;

	memcpy((char *)to + reload->from, (const char *)from + reload->from,
	       reload->to - reload->from);
}
