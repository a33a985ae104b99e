/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/needs.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INTEL 0x8086

/* The PCI ids that DPDK's ice driver takes. */
static const struct {
	unsigned long first, last;
} ice_ids[] = {{0x124c, 0x124f}, {0x12d1, 0x12de}, {0x151d, 0x151d}, {0x1591, 0x1593},
	       {0x1599, 0x159b}, {0x1888, 0x1888}, {0x188a, 0x189a}, {0x579c, 0x579f}};

static bool
any_file_is_like(const char *pattern)
{
	glob_t found = {0};
	bool any = !glob(pattern, GLOB_BRACE, NULL, &found);

	globfree(&found);
	return any;
}

/* With enable_roce off, the kernel's RDMA device has no GID table. */
bool
crag_nic_keeps_roce(const char *root, const char *address)
{
	char path[PATH_MAX], driver[CRAG_PCI_NAME_MAX];

	snprintf(path, sizeof(path), "%s" CRAG_PCI_DEVICES, root);
	crag_pci_driver(path, address, driver);
	snprintf(path, sizeof(path), "%s" CRAG_PCI_DEVICES "/%s/infiniband/*/ports/*/gids/0", root,
		 address);
	return !strcmp(driver, "mlx5_core") && any_file_is_like(path);
}

bool
crag_nic_keeps_roce_of(const char *root, const char *interface, char address[CRAG_PCI_NAME_MAX])
{
	char path[PATH_MAX];
	glob_t nics = {0};
	bool found = false;

	snprintf(path, sizeof(path), "%s/sys/class/net/%s/{,lower_*/{,lower_*/{,lower_*/}}}device",
		 root, interface);
	glob(path, GLOB_BRACE, NULL, &nics);
	for (size_t i = 0; i < nics.gl_pathc && !found; i++) {
		if (!realpath(nics.gl_pathv[i], path))
			continue;
		snprintf(address, CRAG_PCI_NAME_MAX, "%.*s", CRAG_PCI_NAME_MAX - 1, basename(path));
		found = crag_nic_keeps_roce(root, address);
	}
	globfree(&nics);
	return found;
}

static unsigned long
read_id(const char *root, const char *address, const char *name)
{
	char path[PATH_MAX], text[16];

	snprintf(path, sizeof(path), "%s" CRAG_PCI_DEVICES "/%s/%s", root, address, name);

	FILE *file = fopen(path, "re");
	bool has_text = file && fgets(text, sizeof(text), file);

	if (file)
		fclose(file);
	return has_text ? strtoul(text, NULL, 16) : 0;
}

bool
crag_nic_lacks_package(const char *root, const char *address)
{
	unsigned long id = read_id(root, address, "device");
	char pattern[PATH_MAX];
	bool is_ice = false;

	for (size_t i = 0; i < sizeof(ice_ids) / sizeof(*ice_ids); i++)
		is_ice |= id >= ice_ids[i].first && id <= ice_ids[i].last;
	/* One with a serial number of 16 digits in its name is for a single NIC. */
	snprintf(pattern, sizeof(pattern),
		 "%s/lib/firmware/{,updates/}intel/ice/ddp/ice{,-????????????????}.pkg{,.xz,.zst}",
		 root);
	return is_ice && read_id(root, address, "vendor") == INTEL && !any_file_is_like(pattern);
}
