/* SPDX-License-Identifier: BSD-3-Clause */
/* What the settings' rows say of a reload, and what a reload makes of a file. */
#include <sys/mman.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "daemon/reload/private.h"

#define ENGINES 3

/* A value for every setting that is not its default. */
static const char all_changed[] =
	"port = net_null0\ncores = 1\nhugepages = off\nidle = nap\nlog-level = debug\n"
	"mtu = 4200\nmac = 02:00:00:00:00:01\nbond = on\nroce-v1 = on\npause = rx\npfc = 3\n"
	"hairpin = on\naddress = 192.0.2.1/24\nallow = root\nsocket = /s\nquota = qps=1\n"
	"default-dscp = 1\nqos = on\nmax-in-flight = 1M\nread-depth = 1\nearly-resend = off\n"
	"selective-repeat = off\nmultipath = off\ndcqcn = off\ndcqcn-min-rate = 1\n"
	"dcqcn-step = 1\ndcqcn-period = 1\ncnp-interval = 1\ncnp-dscp = 1\ncnp-priority = 1\n"
	"[service new]\nports = 1\n";

static struct origin origin;
static struct proposal proposal;
static struct settings defaults, changed, merged;

static const char *
file_of(const char *text)
{
	static char path[32];
	int fd = memfd_create("crag.conf", 0);

	cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static void
load(struct settings *settings, const char *text)
{
	cr_assert(settings_load(settings, (char *[]){NULL}, file_of(text), &(struct command){0}),
		  "%s", settings->why);
}

static bool
propose(const char *before, const char *after)
{
	static char *const no_options[] = {NULL};

	load(&origin.settings, before);
	origin.options = no_options;
	origin.file = file_of(after);
	memset(&proposal, 0, sizeof(proposal));
	return crag_proposal_make(&proposal, &origin, &origin.settings, 1);
}

Test(rows, each_says_whether_it_reloads)
{
	for (const struct setting *setting = setting_table; setting->name; setting++) {
		cr_expect_neq(setting->reload.way, RELOAD_UNSTATED,
			      "give the row of %s RELOADS(member) or NEEDS_RESTART", setting->name);
		cr_expect_eq(setting->reload.way == RELOAD_NOTHING, !setting->show, "%s",
			     setting->name);
	}
}

Test(rows, each_that_reloads_carries_its_own_value_and_no_other)
{
	load(&defaults, "");
	load(&changed, all_changed);
	for (const struct setting *setting = setting_table; setting->name; setting++) {
		if (!setting->show)
			continue;
		cr_assert(setting_differs(setting, &defaults, &changed), "add %s to all_changed",
			  setting->name);
		merged = defaults;
		setting_copy(setting, &merged.config, &changed.config);
		for (const struct setting *other = setting_table; other->name; other++) {
			bool carried = setting->reload.way == RELOAD_IN_PLACE &&
				       (other == setting ||
					(other->flags & setting->flags & SETTING_OF_SERVICE));

			cr_expect_not(
				setting_differs(other, &merged, carried ? &changed : &defaults),
				"reloading %s gets %s wrong", setting->name, other->name);
		}
	}
}

Test(proposal, a_service_keeps_its_lane_and_a_new_one_gets_an_unused_lane)
{
	const struct crag_qos_class *classes = proposal.next.config.qos.classes;

	cr_assert(propose("[service gone]\nports = 1\n[service stays]\nports = 2\n",
			  "[service stays]\nports = 2\n[service new]\nports = 3\n"));
	cr_expect_eq(classes[2].number, 4);
	cr_expect_eq(classes[3].number, 5);
}

Test(proposal, addresses_wait_for_the_restart_that_changes_the_ports)
{
	cr_assert(propose(
		"port = net_null0\n",
		"port = net_null0, net_null1\naddress = 192.0.2.1/24 dev crag1\ndcqcn = off\n"));
	cr_expect(strstr(proposal.outcome.warnings, ": port, address. "));
	cr_expect_eq(proposal.next.config.address_count, 0);
	cr_expect_not(proposal.next.config.congestion.dcqcn);
}

Test(proposal, a_file_that_could_not_start_the_daemon_is_refused_with_its_line)
{
	cr_expect_not(propose("port = udp:lo\n", "port = udp:lo\n\nbond = on\n"));
	cr_expect(strstr(proposal.outcome.summary, ":3: bond cannot join lo"));
	cr_expect_not(propose("", "address = 192.0.2.1/24 dev crag1\naddress = 192.0.2.2/24\n"));
	cr_expect(strstr(proposal.outcome.summary, ":1: the address 192.0.2.1 is for crag1"));
}

static struct crag_device device;
static unsigned int held, held_at_change;

int __wrap_crag_engines_call(struct crag_engines *engines, unsigned int index,
			     int (*function)(void *), void *argument);

int
__wrap_crag_engines_call(struct crag_engines *engines, unsigned int index, int (*function)(void *),
			 void *argument)
{
	(void)engines;
	cr_assert(device.shared.congestion.dcqcn, "it changed while engine %u was in a round",
		  index);
	held |= 1u << index;

	int err = function(argument);

	if (!held_at_change && !device.shared.congestion.dcqcn)
		held_at_change = held;
	held &= ~(1u << index);
	return err;
}

Test(engines, all_are_held_while_congestion_settings_and_weights_change)
{
	static struct crag_worker workers[ENGINES];

	load(&changed, "dcqcn = off\nqos = on\n[service iser]\nweight = 9\n");
	device.config = changed.config;
	device.shared.congestion = (struct crag_congestion_config){.dcqcn = true, .rate.line = 25};
	for (unsigned int i = 0; i < ENGINES; i++) {
		device.shared.workers[device.shared.worker_count++] = &workers[i];
		workers[i].lanes[3].weight = 7;
	}
	crag_reload_engines(&device);
	cr_expect_eq(held_at_change, (1u << ENGINES) - 1);
	cr_expect_eq(device.shared.congestion.rate.line, 25);
	for (unsigned int i = 0; i < ENGINES; i++) {
		cr_expect_eq(workers[i].lanes[2].weight, 9);
		cr_expect_eq(workers[i].lanes[3].weight, 1, "a service that has gone");
	}
}
