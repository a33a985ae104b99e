/* SPDX-License-Identifier: BSD-3-Clause */
#include "test.h"

#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/config/values.h"

#define MAX_SECONDS 3600
#define FIELD(name) offsetof(struct perf_test, name)

const char *const perf_op_names[PERF_OP_END] = {"write", "read", "send"};

const struct perf_plan perf_default_plan = {
	.test = {.size = 65536, .qps = 1, .inline_size = 64},
	.sizes = {65536},
	.size_count = 1,
	.seconds = 2,
};

bool
perf_read_count(const char *name, const char *text, uint32_t least, uint32_t most, uint32_t *count)
{
	unsigned int number;
	const char *end = scan_number(text, least, most, &number);

	if (!end || *end) {
		crag_log("%s \"%s\": give a whole number from %u to %u", name, text, least, most);
		return false;
	}
	*count = number;
	return true;
}

static bool
read_bytes(const char *name, const char *text, uint32_t least, uint32_t most, uint32_t *bytes)
{
	static struct settings scratch;
	uint64_t size;

	if (!read_size(&scratch, text, least, most, &size)) {
		crag_log("%s \"%s\": %s", name, text, scratch.why);
		return false;
	}
	*bytes = size;
	return true;
}

bool
perf_read_seconds(const char *name, const char *text, double *seconds)
{
	char *end;
	double number = strtod(text, &end);

	if (*end || !(number > 0 && number <= MAX_SECONDS)) {
		crag_log("%s \"%s\": give a number above 0, and at most %d", name, text,
			 MAX_SECONDS);
		return false;
	}
	*seconds = number;
	return true;
}

static bool
parse_seconds(struct perf_plan *plan, const char *text)
{
	return perf_read_seconds("seconds", text, &plan->seconds);
}

static void
show_seconds(const struct perf_plan *plan)
{
	printf("%g", plan->seconds);
}

/* SIZE, or FIRST..LAST for the doublings of FIRST. */
static bool
add_sizes(struct perf_plan *plan, char *item)
{
	char *dots = strstr(item, "..");
	uint32_t first, last;

	if (dots)
		*dots = '\0';
	if (!read_bytes("size", item, 1, CRAG_MAX_MESSAGE, &first) ||
	    !read_bytes("size", dots ? dots + 2 : item, first, CRAG_MAX_MESSAGE, &last))
		return false;
	for (uint64_t size = first; size <= last; size *= 2) {
		if (plan->size_count == PERF_MAX_SIZES) {
			crag_log("a sweep has at most %d sizes: give fewer", PERF_MAX_SIZES);
			return false;
		}
		plan->sizes[plan->size_count++] = size;
	}
	return true;
}

static bool
parse_sizes(struct perf_plan *plan, const char *text)
{
	char *copy = strdup(text), *rest = copy;
	struct perf_plan changed = *plan;
	bool ok = copy;

	for (changed.size_count = 0; ok && rest;)
		ok = add_sizes(&changed, strsep(&rest, ","));
	free(copy);
	changed.test.size = changed.sizes[0];
	if (ok)
		*plan = changed;
	return ok;
}

static void
show_sizes(const struct perf_plan *plan)
{
	for (unsigned int i = 0; i < plan->size_count; i++)
		printf("%s%u", i ? "," : "", plan->sizes[i]);
}

const struct perf_setting perf_settings[] = {
	{"op", "write#read#send", "the operation (write)", FIELD(op), .most = PERF_OP_END - 1},
	{"size", "BYTES", "the message size (64K); 64,4K or 64..1M measures several", FIELD(size),
	 1, CRAG_MAX_MESSAGE, parse_sizes, show_sizes},
	{"seconds", "S", "how long to measure each size (2)", .parse = parse_seconds,
	 .show = show_seconds},
	{"latency", "off#on", "one message at a time (off)", FIELD(latency), .most = 1},
	{"memory", "shared#heap", "memory that the engine maps (shared), or that it copies",
	 FIELD(heap), .most = 1},
	{"qps", "N", "spread the messages over N QPs (1)", FIELD(qps), .least = 1,
	 .most = CRAG_MAX_QP},
	{"idle-qps", "N", "extra QPs that send one message and then idle (0)", FIELD(idle_qps),
	 .most = CRAG_MAX_QP},
	{"bulk", "BYTES", "keep an extra QP busy with WRITEs of this size (0: none)", FIELD(bulk),
	 .most = CRAG_MAX_MESSAGE},
	{"depth", "N", "messages in flight, over all QPs (0: 256, or 2 MiB)", FIELD(depth),
	 .most = CRAG_MAX_WR / 2},
	{"batch", "N", "messages in each post, with one completion (0: depth / 8)", FIELD(batch),
	 .most = PERF_MAX_BATCH},
	{"inline", "BYTES", "post messages up to this size inline (64)", FIELD(inline_size),
	 .most = CRAG_MAX_INLINE},
	{0},
};

static uint32_t
value_of(const struct perf_test *test, const struct perf_setting *setting)
{
	return *(const uint32_t *)((const char *)test + setting->offset);
}

/* Returns the length of the setting's nth choice. */
static int
choice(const struct perf_setting *setting, uint32_t n, const char **word)
{
	for (*word = setting->argument; n; n--)
		*word += strcspn(*word, "#") + 1;
	return (int)strcspn(*word, "#");
}

static const char *
placeholder(const struct perf_setting *setting)
{
	static char text[32];

	snprintf(text, sizeof(text), "%s", setting->argument);
	for (char *hash; (hash = strchr(text, '#'));)
		*hash = '|';
	return text;
}

bool
perf_plan_set(struct perf_plan *plan, const struct perf_setting *setting, const char *text)
{
	uint32_t *value = (uint32_t *)((char *)&plan->test + setting->offset);
	const char *word;

	if (setting->parse)
		return setting->parse(plan, text);
	if (!strcmp(setting->argument, "BYTES"))
		return read_bytes(setting->name, text, setting->least, setting->most, value);
	if (!strchr(setting->argument, '#'))
		return perf_read_count(setting->name, text, setting->least, setting->most, value);
	for (uint32_t n = 0; n <= setting->most; n++) {
		size_t length = choice(setting, n, &word);

		if (strlen(text) == length && !strncmp(text, word, length)) {
			*value = n;
			return true;
		}
	}
	crag_log("%s \"%s\": give one of %s", setting->name, text, placeholder(setting));
	return false;
}

bool
perf_test_check(const struct perf_test *test)
{
	for (const struct perf_setting *setting = perf_settings; setting->name; setting++) {
		uint32_t value = value_of(test, setting);

		if (setting->most && (value < setting->least || value > setting->most)) {
			crag_log("%s %u is outside the range %u to %u: run the same crag-perf at "
				 "both ends",
				 setting->name, value, setting->least, setting->most);
			return false;
		}
	}
	if (test->qps + test->idle_qps + !!test->bulk > CRAG_MAX_QP)
		crag_log("a device has at most %u QPs: lower qps or idle-qps", CRAG_MAX_QP);
	else if (test->depth && test->batch > test->depth)
		crag_log("a batch of %u does not fit a depth of %u: lower batch, or raise depth",
			 test->batch, test->depth);
	else
		return true;
	return false;
}

void
perf_plan_print(const struct perf_plan *plan)
{
	for (const struct perf_setting *setting = perf_settings; setting->name; setting++) {
		uint32_t value = value_of(&plan->test, setting);
		const char *word;

		printf("set %s ", setting->name);
		if (setting->show) {
			setting->show(plan);
		} else if (strchr(setting->argument, '#')) {
			int length = choice(setting, value, &word);

			printf("%.*s", length, word);
		} else {
			printf("%u", value);
		}
		putchar('\n');
	}
}

void
perf_settings_help(const char *prefix, FILE *out)
{
	for (const struct perf_setting *setting = perf_settings; setting->name; setting++) {
		int width = fprintf(out, "  %s%s %s", prefix, setting->name, placeholder(setting));

		fprintf(out, "%*s%s\n", width < 27 ? 27 - width : 1, "", setting->help);
	}
}
