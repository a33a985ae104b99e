/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells from sysfs why DPDK could not take a PCI NIC, or why RoCE would not work on it. */
#include <errno.h>
#include <limits.h>
#include <rte_pci.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "port/needs.h"
#include "port/port.h"

/* Returns false if the device is of another bus. */
static bool
find_address(const char *device, char address[CRAG_PCI_NAME_MAX])
{
	struct rte_pci_addr parsed;

	snprintf(address, CRAG_PCI_NAME_MAX, "%.*s", (int)strcspn(device, ","), device);
	if (rte_pci_addr_parse(address, &parsed))
		return false;
	rte_pci_device_name(&parsed, address, CRAG_PCI_NAME_MAX);
	return true;
}

static int
check_group(const char *folder, const char *address, char *why, size_t why_size)
{
	char other[CRAG_PCI_NAME_MAX], driver[CRAG_PCI_NAME_MAX];

	if (!crag_pci_find_blocker(folder, address, other, driver))
		return 0;
	snprintf(why, why_size,
		 "NIC %s shares its IOMMU group with %s, which the kernel's %s holds: run "
		 "`dpdk-devbind.py --bind=vfio-pci %s` if the host can spare that device, or move "
		 "the NIC to another slot",
		 address, other, driver, other);
	return -EBUSY;
}

int
crag_port_check_pci(const char *folder, const char *device, bool has_memory, char *why,
		    size_t why_size)
{
	char address[CRAG_PCI_NAME_MAX], path[PATH_MAX], driver[CRAG_PCI_NAME_MAX];

	if (!find_address(device, address))
		return 0;
	snprintf(path, sizeof(path), "%s/%s", folder, address);
	if (access(path, F_OK)) {
		snprintf(why, why_size,
			 "there is no PCI device %s: `dpdk-devbind.py --status` lists the NICs",
			 address);
		return -ENODEV;
	}
	crag_pci_driver(folder, address, driver);
	if (!crag_pci_suits_dpdk(driver)) {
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

static bool
explain_own_roce(const char *address, char *why, size_t why_size)
{
	snprintf(why, why_size,
		 "NIC %s keeps UDP port 4791 for its own RoCE, so QPs will time out: run "
		 "`" CRAG_ROCE_CURE "`",
		 address, address, address);
	return true;
}

bool
crag_port_doubt_pci(const char *root, const char *device, char *why, size_t why_size)
{
	char address[CRAG_PCI_NAME_MAX];

	if (!find_address(device, address))
		return false;
	if (crag_nic_keeps_roce(root, address))
		return explain_own_roce(address, why, why_size);
	snprintf(why, why_size,
		 "NIC %s needs /lib/firmware/" CRAG_ICE_PACKAGE
		 ", which is missing: install the firmware package that has it",
		 address);
	return crag_nic_lacks_package(root, address);
}

bool
crag_port_doubt_interface(const char *name, char *why, size_t why_size)
{
	char address[CRAG_PCI_NAME_MAX];

	return crag_nic_keeps_roce_of("", name, address) &&
	       explain_own_roce(address, why, why_size);
}
