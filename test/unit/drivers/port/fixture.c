/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <rte_ethdev.h>
#include <sched.h>

char why[320];

void
start_eal(void)
{
	static char *args[] = {"port-test",   "--no-pci",	"--no-huge", "-m",	     "256",
			       "--no-shconf", "--no-telemetry", NULL,	     "--log-level=3"};
	static char lcores[32];

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	args[7] = lcores;
	cr_assert_geq(rte_eal_init(RTE_DIM(args), args), 0);
}

uint16_t
add_device(const char *name, const char *args)
{
	uint16_t id;

	cr_assert_eq(rte_eal_hotplug_add("vdev", name, args), 0, "cannot make %s", name);
	cr_assert_eq(rte_eth_dev_get_port_by_name(name, &id), 0);
	return id;
}

void
start_with_veth(void)
{
	enter_namespace();
	set_sysctl("ipv6/conf/default/disable_ipv6", "1");
	if (!try_ip("link add near address 02:00:00:00:00:01 mtu 4200 type veth peer far mtu 4200"))
		cr_skip_test("this kernel has no veth");
	ip("link set near up");
	ip("link set far up");
	start_eal();
}

void
open_port(struct crag_port *port, struct crag_port_config config)
{
	cr_assert_eq(crag_port_open(&config, port, why, sizeof(why)), 0, "%s", why);
}

void
expect_refusal(struct crag_port_config config, int err, const char *cure)
{
	struct crag_port port;

	cr_assert_eq(crag_port_open(&config, &port, why, sizeof(why)), err, "%s", why);
	cr_assert(strstr(why, cure), "\"%s\" lacks \"%s\"", why, cure);
}
