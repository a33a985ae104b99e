/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells from sysfs why DPDK could not take a PCI NIC. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <rte_pci.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "port/port.h"

/* Drivers that give a device to DPDK, and kernel drivers that DPDK's own work beside. */
static const char *const usable[] = {
	"vfio-pci", "igb_uio", "uio_pci_generic", "mlx4_core", "mlx5_core", "mana", NULL};
/* Those that VFIO allows on the other devices of a group. */
static const char *const harmless[] = {"", "vfio-pci", "pci-stub", "pcieport", NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

/* Gives an empty name if it has none. */
static const char *
driver_of(const char *folder, const char *address, char target[PATH_MAX])
{
	char link[PATH_MAX];

	snprintf(link, sizeof(link), "%s/%s/driver", folder, address);

	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
	return basename(target);
}

static int
check_group(const char *folder, const char *address, char *why, size_t why_size)
{
	char path[PATH_MAX], target[PATH_MAX];
	int err = 0;

	snprintf(path, sizeof(path), "%s/%s/iommu_group/devices", folder, address);

	DIR *group = opendir(path);

	for (const struct dirent *other; group && !err && (other = readdir(group));) {
		const char *driver = driver_of(folder, other->d_name, target);

		if (other->d_name[0] == '.' || is_among(driver, harmless))
			continue;
		snprintf(why, why_size,
			 "NIC %s shares its IOMMU group with %.16s, which the kernel's %.32s "
			 "holds: run `dpdk-devbind.py --bind=vfio-pci %.16s` if the host can spare "
			 "that device, or move the NIC to another slot",
			 address, other->d_name, driver, other->d_name);
		err = -EBUSY;
	}
	if (group)
		closedir(group);
	return err;
}

int
crag_port_check_pci(const char *folder, const char *device, bool has_memory, char *why,
		    size_t why_size)
{
	char address[32], path[PATH_MAX];
	struct rte_pci_addr parsed;

	snprintf(address, sizeof(address), "%.*s", (int)strcspn(device, ","), device);
	/* It may be of another bus. */
	if (rte_pci_addr_parse(address, &parsed))
		return 0;
	rte_pci_device_name(&parsed, address, sizeof(address));
	snprintf(path, sizeof(path), "%s/%s", folder, address);
	if (access(path, F_OK)) {
		snprintf(why, why_size,
			 "there is no PCI device %s: `dpdk-devbind.py --status` lists the NICs",
			 address);
		return -ENODEV;
	}

	const char *driver = driver_of(folder, address, path);

	if (!is_among(driver, usable)) {
		snprintf(why, why_size,
			 "NIC %s is %s%.32s: run `modprobe vfio-pci && dpdk-devbind.py "
			 "--bind=vfio-pci %s`%s",
			 address, *driver ? "still bound to the kernel's " : "bound to no driver",
			 driver, address, *driver ? ", once its interface is down" : "");
		return -EBUSY;
	}

	int err = strcmp(driver, "vfio-pci") ? 0 : check_group(folder, address, why, why_size);

	if (err || has_memory)
		return err;
	snprintf(why, why_size,
		 "NIC %s needs hugepages, and under 128 MiB of them are free: run "
		 "`dpdk-hugepages.py --setup 1G`",
		 address);
	return -ENOMEM;
}
