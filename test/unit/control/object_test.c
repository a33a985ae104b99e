/* SPDX-License-Identifier: BSD-3-Clause */
/* How often the end of a client waits for the engines. */
#include "control/object.h"

#include <criterion/criterion.h>

#define WINDOWS 200000

static struct crag_daemon device;
static struct crag_client client = {.daemon = &device};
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
	struct crag_request request = {
		.daemon = &device, .client = &client, .body = &body, .reply = &reply};

	cr_assert_eq(crag_shared_init(&device.shared, -1), 0);
	body.pd = ((struct crag_object *)crag_object_create(&request, CRAG_KIND_PD))->handle;
	while (device.objects[CRAG_KIND_MW] < WINDOWS && !crag_on_alloc_mw(&request))
		;
	cr_assert_eq(device.objects[CRAG_KIND_MW], WINDOWS);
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
	cr_expect_eq(device.objects[CRAG_KIND_MW], WINDOWS - 128);

	crag_objects_destroy_all(&client);
	cr_expect_eq(device.objects[CRAG_KIND_MW] + device.objects[CRAG_KIND_PD], 0);
	cr_expect_leq(waits, 50);
}
