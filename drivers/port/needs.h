/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What some NICs need of their host, as sysfs tells it. It needs no DPDK, and any thread may call
 * it. `root` is empty, or a folder with a copy of the host's files.
 */
#pragma once

#include "port/binding.h"

/* Takes the address twice. */
#define CRAG_ROCE_CURE                                                                             \
	"devlink dev param set pci/%s name enable_roce value false cmode driverinit && devlink "   \
	"dev reload pci/%s"
#define CRAG_ICE_PACKAGE "intel/ice/ddp/ice.pkg"

/* Whether it is a ConnectX whose own RoCE is on, so that it keeps what comes to UDP port 4791. */
bool crag_nic_keeps_roce(const char *root, const char *address);
/* Finds such a NIC beneath an interface, also through VLANs, bonds and bridges. */
bool crag_nic_keeps_roce_of(const char *root, const char *interface,
			    char address[CRAG_PCI_NAME_MAX]);

/* Whether it is of Intel's 800 series, and the firmware folder lacks CRAG_ICE_PACKAGE. */
bool crag_nic_lacks_package(const char *root, const char *address);
