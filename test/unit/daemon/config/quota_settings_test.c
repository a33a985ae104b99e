/* SPDX-License-Identifier: BSD-3-Clause */
/* The quota setting, and the limit that a user then has. */
#include <sys/resource.h>

#include <criterion/criterion.h>

#include "daemon/config/settings.h"

#define QPS CRAG_QUOTA_OF(CRAG_KIND_QP)
#define SOMEONE 61234
#define ANOTHER 61235

static struct settings settings;

static bool
read_text(const char *text)
{
	FILE *file = fmemopen((void *)text, strlen(text), "r");

	settings_init(&settings);

	bool done = settings_read(&settings, file, "f");

	fclose(file);
	return done;
}

static uint64_t
limit(enum crag_quota quota, uid_t uid)
{
	return crag_quota_limit(&settings.config.quotas, quota, uid, 1);
}

Test(quota, a_users_own_rule_wins_whatever_the_order_and_root_has_none)
{
	cr_assert(read_text("quota = 61234:qps=7, QPs = 5\nquota = qps=6"), "%s", settings.why);
	cr_expect_eq(limit(QPS, SOMEONE), 7);
	cr_expect_eq(limit(QPS, ANOTHER), 6);
	cr_expect_eq(limit(QPS, 0), CRAG_UNLIMITED);
	cr_expect_eq(limit(CRAG_QUOTA_OF(CRAG_KIND_CQ), SOMEONE), 131072);
}

Test(quota, memory_is_a_size_and_what_is_printed_reads_the_same)
{
	char text[BUFSIZ] = "quota = ring_memory=2G, 61235:ring-memory=2 GiB, qps=unlimited";

	for (int i = 0; i < 2; i++) {
		cr_assert(read_text(text), "%s", settings.why);
		cr_expect_eq(limit(CRAG_QUOTA_RING_MEMORY, SOMEONE), 2ull << 30);
		cr_expect_eq(limit(CRAG_QUOTA_RING_MEMORY, ANOTHER), 2ull << 30);
		cr_expect_eq(limit(QPS, SOMEONE), CRAG_UNLIMITED);
		cr_expect_eq(settings.config.quotas.count, 3);

		FILE *out = fmemopen(text, sizeof(text), "w");

		settings_print(&settings, out);
		fclose(out);
	}
}

Test(quota, a_mistake_is_named)
{
	static const char *const cases[][2] = {
		{"quota = qps", "NAME=LIMIT"},
		{"quota = qp=1", "no quota qp;"},
		{"quota = a-name-as-long-as-any-could-be-and-longer=1", " cm-ids flows"},
		{"quota = qps=1 cqs=2", "put commas"},
		{"quota = qps=-1", "whole number"},
		{"quota = qps=2G", "whole number"},
		{"quota = ring-memory=much", "size"},
		{"quota = no-such-user:qps=1", "no user no-such-user"},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect(!read_text(cases[i][0]) && strstr(settings.why, cases[i][1]), "%s: %s",
			  cases[i][0], settings.why);
}

Test(quota, devices_share_half_of_the_open_files)
{
	cr_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){800, 800}));
	settings_init(&settings);
	cr_expect_eq(limit(CRAG_QUOTA_DESCRIPTORS, SOMEONE), 400);
	cr_expect_eq(crag_quota_limit(&settings.config.quotas, CRAG_QUOTA_DESCRIPTORS, SOMEONE, 4),
		     100);
}
