/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/binding.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const hand_over[] = {"vfio-pci", "igb_uio", "uio_pci_generic", NULL};
static const char *const sharing[] = {"mlx4_core", "mlx5_core", "mana", NULL};
/* Those that VFIO allows on the other devices of a group. */
static const char *const harmless[] = {"", "vfio-pci", "pci-stub", "pcieport", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

void
crag_pci_driver(const char *folder, const char *address, char driver[CRAG_PCI_NAME_MAX])
{
	char link[PATH_MAX], target[PATH_MAX];

	snprintf(link, sizeof(link), "%s/%s/driver", folder, address);

	ssize_t length = readlink(link, target, sizeof(target) - 1);

	target[length < 0 ? 0 : length] = '\0';
	snprintf(driver, CRAG_PCI_NAME_MAX, "%.*s", CRAG_PCI_NAME_MAX - 1, basename(target));
}

bool
crag_pci_suits_dpdk(const char *driver)
{
	return is_among(driver, hand_over) || is_among(driver, sharing);
}

bool
crag_pci_shares_with_kernel(const char *driver)
{
	return is_among(driver, sharing);
}

bool
crag_pci_find_blocker(const char *folder, const char *address, char other[CRAG_PCI_NAME_MAX],
		      char driver[CRAG_PCI_NAME_MAX])
{
	char path[PATH_MAX];
	bool found = false;

	snprintf(path, sizeof(path), "%s/%s/iommu_group/devices", folder, address);

	DIR *group = opendir(path);

	for (const struct dirent *entry; group && !found && (entry = readdir(group));) {
		snprintf(other, CRAG_PCI_NAME_MAX, "%.*s", CRAG_PCI_NAME_MAX - 1, entry->d_name);
		crag_pci_driver(folder, other, driver);
		found = *other != '.' && strcmp(other, address) != 0 && !is_among(driver, harmless);
	}
	if (group)
		closedir(group);
	return found;
}
