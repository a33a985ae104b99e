/* SPDX-License-Identifier: BSD-3-Clause */
/* The arguments of a net_impair device. */
#include <ctype.h>
#include <errno.h>
#include <rte_common.h>
#include <rte_kvargs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "impair/link.h"

/* By default the line has room for this rate of frames. Each costs a packet buffer. */
#define NS_PER_FRAME 125
#define LEAST_DEFAULT_LIMIT 2048ul
#define MOST_DEFAULT_LIMIT 8192ul

struct kind {
	const char *form;
	double least, most;
	struct {
		const char *suffix;
		double factor;
	} units[5];
};

static const struct kind chance = {
	"a chance from 0 to 1, such as 0.01 or 1%", 0, 1, {{"", 1}, {"%", 0.01}}};
static const struct kind duration = {"a time up to 10s with its unit, such as 50us or 2ms",
				     0,
				     10e9,
				     {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
static const struct kind rate = {"bits a second from 1k to 10000G, such as 500M or 2.5G",
				 1e3,
				 1e13,
				 {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}}};
static const struct kind bytes = {"a number of bytes from 1 to 1024M, such as 256K",
				  1,
				  0x1p30,
				  {{"", 1}, {"K", 0x1p10}, {"k", 0x1p10}, {"M", 0x1p20}}};
static const struct kind frames = {"a number of frames from 1 to 65536", 1, 65536, {{"", 1}}};
static const struct kind paths = {"a whole number from 1 to 256", 1, 256, {{"", 1}}};
static const struct kind seed = {"a number from 0 to 4294967295", 0, UINT32_MAX, {{"", 1}}};

#define KEY(name, kind)                                                                            \
	{                                                                                          \
#name, &(kind), offsetof(struct crag_impair_config, name)                          \
	}

static const struct key {
	const char *name;
	const struct kind *kind;
	size_t offset;
} keys[] = {
	KEY(seed, seed),      KEY(loss, chance),    KEY(duplicate, chance), KEY(reorder, chance),
	KEY(delay, duration), KEY(rate, rate),	    KEY(queue, bytes),	    KEY(mark, bytes),
	KEY(limit, frames),   KEY(corrupt, chance), KEY(paths, paths),	    KEY(skew, duration),
};

static bool
parse_value(const struct key *key, const char *text, struct crag_impair_config *config)
{
	const struct kind *kind = key->kind;
	void *field = (char *)config + key->offset;
	char *suffix;

	if (!text || !isdigit((unsigned char)*text))
		return false;

	double value = strtod(text, &suffix);

	for (size_t i = 0; i < RTE_DIM(kind->units) && kind->units[i].suffix; i++) {
		if (strcmp(suffix, kind->units[i].suffix) != 0)
			continue;
		value *= kind->units[i].factor;
		if (value < kind->least || value > kind->most ||
		    (kind == &paths && value != (unsigned int)value))
			return false;
		if (kind == &chance)
			*(double *)field = value;
		else
			*(uint64_t *)field = (uint64_t)value;
		return true;
	}
	return false;
}

static int
parse_pair(const struct rte_kvargs_pair *pair, struct crag_impair_config *config, char *why,
	   size_t why_size)
{
	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		if (strcmp(pair->key, keys[i].name) != 0)
			continue;
		if (parse_value(&keys[i], pair->value, config))
			return 0;
		snprintf(why, why_size, "net_impair: %s cannot be \"%s\": give %s", pair->key,
			 pair->value ? pair->value : "", keys[i].kind->form);
		return -EINVAL;
	}
	snprintf(why, why_size,
		 "net_impair: \"%s\" is not an argument with a value: use port=, seed=, loss=, "
		 "corrupt=, duplicate=, reorder=, delay=, paths=, skew=, rate=, queue=, mark= or "
		 "limit=",
		 pair->key);
	return -EINVAL;
}

/* Returns what is wrong with the keys that were given together, or NULL. */
static const char *
find_conflict(const struct rte_kvargs *list, const struct crag_impair_config *config)
{
	if (!config->rate && (config->mark || rte_kvargs_count(list, "queue")))
		return "without a rate no queue forms to fill or mark: add rate=";
	if (config->paths > 1 && !rte_kvargs_count(list, "skew"))
		return "without a skew all paths are alike: add skew=, as in paths=8,skew=50us";
	if (config->skew && !rte_kvargs_count(list, "paths"))
		return "a skew needs several paths: add paths=, as in paths=8,skew=50us";
	return NULL;
}

int
crag_impair_parse(const char *arguments, struct crag_impair_config *config, char *port,
		  size_t port_size, char *why, size_t why_size)
{
	struct rte_kvargs *list = rte_kvargs_parse(arguments, NULL);
	int err = 0;

	if (!list) {
		snprintf(why, why_size, "net_impair: cannot read \"%s\": give KEY=VALUE,...",
			 arguments);
		return -EINVAL;
	}
	*config = (struct crag_impair_config){.seed = 1, .paths = 1, .queue = 1 << 20};
	for (unsigned int i = 0; i < list->count && !err; i++) {
		const struct rte_kvargs_pair *pair = &list->pairs[i];

		if (!strcmp(pair->key, "port") && pair->value)
			snprintf(port, port_size, "%s", pair->value);
		else
			err = parse_pair(pair, config, why, why_size);
	}

	const char *conflict = err ? NULL : find_conflict(list, config);

	if (conflict) {
		snprintf(why, why_size, "net_impair: %s", conflict);
		err = -EINVAL;
	}
	if (!config->limit) {
		uint64_t wanted = (config->delay + config->skew) / NS_PER_FRAME;

		wanted = RTE_MAX(wanted, LEAST_DEFAULT_LIMIT);
		config->limit = RTE_MIN(wanted, MOST_DEFAULT_LIMIT);
	}
	rte_kvargs_free(list);
	return err;
}
