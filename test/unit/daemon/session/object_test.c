/* SPDX-License-Identifier: BSD-3-Clause */
/* What a client's objects cost beyond their own memory: waits for the engines, and handles. */
#include "daemon/objects/private.h"

#include <criterion/criterion.h>

#define WINDOWS 200000

static const struct crag_module *const modules[] = {&crag_objects_module, NULL};
static struct crag_sessions sessions;
static struct crag_device device = {.modules = modules, .sessions = &sessions};
static struct crag_client client = {.device = &device};
static unsigned int waits;

void count_wait(struct crag_engines *engines) __asm__("__wrap_crag_engines_wait");

void
count_wait(struct crag_engines *engines)
{
	(void)engines;
	waits++;
}

static void
set_up(void)
{
	struct crag_mw_request body = {.type = IBV_MW_TYPE_1};
	struct crag_key_reply reply;
	struct crag_client_request request = {
		.device = &device, .client = &client, .body = &body, .reply = &reply};

	cr_assert_eq(crag_shared_init(&device.shared, -1), 0);
	body.pd = ((struct crag_object *)crag_object_create(&request, CRAG_KIND_PD))->handle;
	while (sessions.object_counts[CRAG_KIND_MW] < WINDOWS && !crag_on_alloc_mw(&request))
		;
	cr_assert_eq(sessions.object_counts[CRAG_KIND_MW], WINDOWS);
}

static void
tear_down(void)
{
	crag_shared_free(&device.shared);
}

Test(object, a_client_ends_in_small_slices_and_a_daemon_in_large_ones, .init = set_up,
     .fini = tear_down)
{
	cr_assert(crag_objects_destroy_some(&client));
	cr_expect_eq(sessions.object_counts[CRAG_KIND_MW], WINDOWS - 128);

	crag_objects_destroy_all(&client);
	cr_expect_eq(sessions.object_counts[CRAG_KIND_MW] + sessions.object_counts[CRAG_KIND_PD],
		     0);
	cr_expect_leq(waits, 50);
}

Test(object, a_large_table_of_handles_counts_until_the_client_ends)
{
	struct crag_account account = {0};
	struct crag_allowance *memory = &account.quota[CRAG_QUOTA_RING_MEMORY];
	struct crag_client_request request = {.device = &device, .client = &client};
	struct crag_object *pd;

	client.account = &account;
	account.quota[CRAG_QUOTA_OF(CRAG_KIND_PD)].limit = CRAG_UNLIMITED;
	memory->limit = 4096 * sizeof(struct crag_handle_slot);
	while (crag_object_create(&request, CRAG_KIND_PD))
		;
	cr_expect_eq(sessions.object_counts[CRAG_KIND_PD], 4096);
	cr_expect(strstr(request.why, "quota \"ring-memory\""), "%s", request.why);

	CRAG_OBJECT_FOREACH(pd, &client, CRAG_KIND_PD)
		crag_object_free(pd, 0);
	cr_expect_eq(memory->used, memory->limit);
	cr_expect(crag_object_create(&request, CRAG_KIND_PD));

	crag_objects_destroy_all(&client);
	cr_expect_eq(memory->used, 0);
}
