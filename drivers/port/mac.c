/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A MAC that lasts, for a port that has none. Peers' neighbour tables and the GUID rest on it, so
 * how it is made must never change.
 */
#include <limits.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>
#include <stdio.h>
#include <unistd.h>

#include "port/private.h"

#define FNV_BASIS 0xcbf29ce484222325ull
#define FNV_PRIME 0x100000001b3ull

static uint64_t
mix(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (uint8_t)*text) * FNV_PRIME;
	while (*text++);
	return hash;
}

/* A container's image has no machine id, or an empty one. */
static uint64_t
hash_host(void)
{
	char name[HOST_NAME_MAX + 1] = "";
	FILE *file = fopen("/etc/machine-id", "re");

	if (!file || fscanf(file, "%32[0-9a-f]", name) != 1)
		gethostname(name, sizeof(name) - 1);
	if (file)
		fclose(file);
	return mix(FNV_BASIS, name);
}

static void
make_mac(uint64_t hash, uint8_t mac[6])
{
	hash ^= hash >> 48;
	for (int i = 0; i < RTE_ETHER_ADDR_LEN; i++)
		mac[i] = hash >> 8 * i;
	mac[0] = (mac[0] & ~RTE_ETHER_GROUP_ADDR) | RTE_ETHER_LOCAL_ADMIN_ADDR;
}

/* A bond has its first member's MAC. The caller frees the arguments. */
static struct rte_kvargs *
identify_owner(const struct port_setup *setup, struct crag_port *owner)
{
	struct port_setup own = {.port = owner, .why = setup->why, .why_size = setup->why_size};
	struct rte_eth_dev_info info;

	*owner = setup->port->members ? *setup->port->members : *setup->port;
	crag_port_identify(&own, &info);
	return own.args;
}

bool
crag_port_invents_mac(const struct port_setup *setup)
{
	struct crag_port owner;
	struct rte_kvargs *args = identify_owner(setup, &owner);
	bool is_given = rte_kvargs_get(args, "mac") || rte_kvargs_get(args, "phy_mac");

	rte_kvargs_free(args);
	return owner.quirks->invents_mac && !is_given;
}

void
crag_port_lasting_mac(const struct port_setup *setup, uint8_t mac[6])
{
	/* The arguments that tell one port from another. Tuning the rest leaves the MAC alone. */
	static const char *const keys[] = {"role", "socket", "id", "iface", "path"};
	struct crag_port owner;
	struct rte_kvargs *args = identify_owner(setup, &owner);
	uint64_t hash = mix(hash_host(), owner.name);

	for (size_t i = 0; i < RTE_DIM(keys); i++)
		hash = mix(hash, rte_kvargs_get(args, keys[i]) ?: "");
	rte_kvargs_free(args);
	make_mac(hash, mac);
}

void
crag_port_lasting_mac_of_interface(const char *name, uint8_t mac[6])
{
	make_mac(mix(hash_host(), name), mac);
}
