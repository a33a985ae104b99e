/* SPDX-License-Identifier: BSD-3-Clause */
/* Who holds a PCI device, as sysfs tells it. It needs no DPDK, and any thread may call it. */
#pragma once

#include <stdbool.h>

#define CRAG_PCI_DEVICES "/sys/bus/pci/devices"
#define CRAG_PCI_NAME_MAX 33 /* of a driver or an address */

/* `folder` is CRAG_PCI_DEVICES, or a copy. Gives an empty name if the device has no driver. */
void crag_pci_driver(const char *folder, const char *address, char driver[CRAG_PCI_NAME_MAX]);

/* Whether DPDK can drive a NIC that has this driver, and whether the kernel keeps using it then. */
bool crag_pci_suits_dpdk(const char *driver);
bool crag_pci_shares_with_kernel(const char *driver);

/* Finds another device of the IOMMU group whose driver keeps VFIO from that group. */
bool crag_pci_find_blocker(const char *folder, const char *address, char other[CRAG_PCI_NAME_MAX],
			   char driver[CRAG_PCI_NAME_MAX]);
