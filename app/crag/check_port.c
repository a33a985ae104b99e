/* SPDX-License-Identifier: BSD-3-Clause */
/* crag check: a port's binding, IOMMU and MTU, and what the host's own network means for it. */
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "interfaces.h"
#include "port/needs.h"
#include "roce/wire/headers.h"

#define PCI CRAG_PCI_DEVICES
#define NET "/sys/class/net"
#define NETWORK_CLASS 0x02
#define DEFAULT_MTU 1500
#define MAX_STACKING 8

/* Through any VLANs, bonds and bridges. */
static bool
is_stacked_on(const struct check *check, const char *upper, const char *interface)
{
	char between[MAX_STACKING * sizeof("lower_*/")] = "", *end = between;
	bool found = !strcmp(upper, interface);

	for (int depth = 0; depth < MAX_STACKING && !found; depth++) {
		glob_t lower = files_like(check, NET "/%s/%slower_%s", upper, between, interface);

		found = lower.gl_pathc;
		globfree(&lower);
		end = stpcpy(end, "lower_*/");
	}
	return found;
}

static bool
carries_default_route(const struct check *check, const char *interface)
{
	glob_t tables = files_like(check, "/proc/net/{route,ipv6_route}");
	char line[CHECK_TEXT], upper[IF_NAMESIZE];
	bool found = false;

	for (size_t i = 0; i < tables.gl_pathc; i++) {
		FILE *table = fopen(tables.gl_pathv[i], "re");

		while (table && !found && fgets(line, sizeof(line), table))
			found = route_is_default(line, upper) &&
				is_stacked_on(check, upper, interface);
		if (table)
			fclose(table);
	}
	globfree(&tables);
	return found;
}

static bool
check_route(struct check *check, const struct check_port *port, const char *risk)
{
	if (!carries_default_route(check, port->interface)) {
		finding(check, FINE, "route", "%s does not carry the host's default route",
			port->interface);
		return true;
	}
	finding(check, WARN, "route", "%s carries the host's default route: %s", port->interface,
		risk);
	if (file_number(check, NET "/%s/device/sriov_totalvfs", port->interface) > 0)
		cure("echo 1 >" NET "/%s/device/sriov_numvfs  # then give Crag that function",
		     port->interface);
	else
		cure("dpdk-devbind.py --status-dev net  # then give Crag a NIC that is not "
		     "*Active*");
	return false;
}

static void
check_interface_mtu(struct check *check, const struct check_port *port)
{
	long long mtu = file_number(check, NET "/%s/mtu", port->interface);
	unsigned int wanted = check->mtu ?: DEFAULT_MTU;

	if (mtu >= wanted)
		return;
	finding(check, FAIL, "mtu", "%s has MTU %lld, which is below the setting mtu = %u",
		port->interface, mtu, wanted);
	cure("ip link set %s mtu %u", port->interface, wanted);
}

static void
report_mtu(struct check *check, enum verdict verdict, unsigned int mtu, const char *remark)
{
	unsigned int roce = CRAG_MAX_MTU;

	while (roce + CRAG_MAX_OVERHEAD > mtu && roce > 256)
		roce /= 2;
	finding(check, verdict, "mtu",
		"%u%s allows RoCE MTU %u; `crag ping HOST` tells whether the network carries it",
		mtu, remark, roce);
}

static void
report_own_roce(struct check *check, const char *address)
{
	finding(check, FAIL, "roce",
		"%s keeps UDP port 4791 for its own RoCE, so Crag would receive nothing", address);
	cure(CRAG_ROCE_CURE "  # its link goes down for a moment", address, address);
}

static void
check_virtual(struct check *check, struct check_port *port)
{
	if (!*port->interface) {
		finding(check, FINE, "binding", "%s is a virtual port, and needs no driver binding",
			port->name);
		return;
	}

	long long flags = file_number(check, NET "/%s/flags", port->interface);

	if (flags < 0) {
		finding(check, FAIL, "binding", "there is no interface %s for %s", port->interface,
			port->name);
		cure("ip -brief link  # lists the interfaces");
		return;
	}
	finding(check, flags & IFF_UP ? FINE : WARN, "binding", "%s %s %s, which is %s",
		port->is_shared ? "Crag" : port->name, port->is_shared ? "shares" : "is on",
		port->interface, flags & IFF_UP ? "up" : "down");
	if (!(flags & IFF_UP))
		cure("ip link set %s up", port->interface);

	char address[CRAG_PCI_NAME_MAX];

	if (crag_nic_keeps_roce_of(check->root, port->interface, address))
		report_own_roce(check, address);
	if (port->is_shared) {
		long long mtu = file_number(check, NET "/%s/mtu", port->interface);

		report_mtu(check, FINE, check->mtu && check->mtu < mtu ? check->mtu : mtu, "");
		return;
	}
	check_route(check, port, "Crag would interfere with the host's own traffic");
	check_interface_mtu(check, port);
}

static void
cure_iommu(const struct check *check)
{
	char text[CHECK_TEXT];
	const char *flags = file_line(check, "/proc/cpuinfo", "flags", text);

	if (flags && strstr(flags, " hypervisor")) {
		cure("modprobe vfio-pci && echo 1 "
		     ">/sys/module/vfio/parameters/enable_unsafe_noiommu_mode  # or give the VM an "
		     "IOMMU");
		return;
	}

	const char *vendor = file_line(check, "/proc/cpuinfo", "vendor_id", text);

	if (vendor && strstr(vendor, "Intel") &&
	    !strstr(file_text(check, text, "/proc/cmdline"), "intel_iommu=on"))
		cure_by_kernel_option("iommu", "intel_iommu=on iommu=pt");
	else
		cure("systemctl reboot --firmware-setup  # then switch VT-d, AMD-Vi or the SMMU "
		     "on");
}

static void
check_iommu(struct check *check, struct check_port *port, const char *folder, const char *driver)
{
	char text[CHECK_TEXT], other[CRAG_PCI_NAME_MAX], holder[CRAG_PCI_NAME_MAX];
	bool has_group = file_exists(check, PCI "/%s/iommu_group", port->name);

	port->is_unprotected =
		strstr(driver, "uio") ||
		(has_group ? !strcmp(file_text(check, text, PCI "/%s/iommu_group/name", port->name),
				     "vfio-noiommu")
			   : *file_text(check, text,
					"/sys/module/vfio/parameters/enable_unsafe_noiommu_mode") ==
				     'Y');
	if (port->is_unprotected) {
		finding(check, WARN, "iommu",
			"%s does not use an IOMMU, so it can reach all memory", port->name);
		if (has_group && strstr(driver, "uio"))
			cure("modprobe vfio-pci && dpdk-devbind.py --bind=vfio-pci %s", port->name);
		else
			cure_by_kernel_option("iommu", "intel_iommu=on iommu=pt");
	} else if (!has_group) {
		finding(check, FAIL, "iommu", "%s has no IOMMU, and vfio-pci needs one",
			port->name);
		cure_iommu(check);
	} else if (crag_pci_find_blocker(folder, port->name, other, holder)) {
		bool is_listed = false;

		/* Its own finding cures that one. */
		for (unsigned int i = 0; i < check->port_count; i++)
			is_listed |= !strcmp(check->ports[i].name, other);
		finding(check, FAIL, "iommu",
			"%s shares its IOMMU group with %s, which is bound to the kernel's %s",
			port->name, other, holder);
		cure("modprobe vfio-pci && dpdk-devbind.py --bind=vfio-pci %s%s", other,
		     is_listed ? "" : "  # only if the host can spare it; else use another slot");
	} else {
		finding(check, FINE, "iommu", "no other device blocks the IOMMU group of %s",
			port->name);
	}
}

static void
check_binding(struct check *check, const struct check_port *port, const char *driver, bool is_spare)
{
	if (crag_pci_suits_dpdk(driver)) {
		finding(check, FINE, "binding", "%s is bound to %s", port->name, driver);
		return;
	}
	finding(check, FAIL, "binding", "%s is bound to %s%s", port->name,
		*driver ? "the kernel's " : "no driver", driver);
	if (!is_spare)
		cure("ip route show default  # move that route to another NIC first");
	else if (*port->interface)
		cure("ip link set %s down && modprobe vfio-pci && dpdk-devbind.py --bind=vfio-pci "
		     "%s",
		     port->interface, port->name);
	else
		cure("modprobe vfio-pci && dpdk-devbind.py --bind=vfio-pci %s", port->name);
}

static void
check_pci(struct check *check, struct check_port *port)
{
	char folder[PATH_MAX], driver[CRAG_PCI_NAME_MAX];
	long long class = file_number(check, PCI "/%s/class", port->name);

	if (class < 0 || class >> 16 != NETWORK_CLASS) {
		finding(check, FAIL, "binding",
			class < 0 ? "there is no PCI device %s" : "%s is not a NIC", port->name);
		cure("dpdk-devbind.py --status-dev net  # lists the NICs");
		return;
	}

	glob_t interfaces = files_like(check, PCI "/%s/{net,virtio*/net}/*", port->name);

	if (interfaces.gl_pathc)
		snprintf(port->interface, sizeof(port->interface), "%s",
			 basename(interfaces.gl_pathv[0]));
	globfree(&interfaces);
	snprintf(folder, sizeof(folder), "%s" PCI, check->root);
	crag_pci_driver(folder, port->name, driver);
	port->node = file_number(check, PCI "/%s/numa_node", port->name);
	port->pins = true;

	bool shares = crag_pci_shares_with_kernel(driver);
	bool is_spare = !*port->interface ||
			check_route(check, port,
				    shares ? "Crag would interfere with the host's own traffic"
					   : "taking it over cuts the host off");

	if (!shares)
		check_iommu(check, port, folder, driver);
	check_binding(check, port, driver, is_spare);
	if (crag_nic_keeps_roce(check->root, port->name))
		report_own_roce(check, port->name);
	if (crag_nic_lacks_package(check->root, port->name)) {
		finding(check, FAIL, "firmware",
			"%s needs /lib/firmware/" CRAG_ICE_PACKAGE ", which is missing",
			port->name);
		cure("apt-file search " CRAG_ICE_PACKAGE "  # then install that package");
	}
}

void
check_port(struct check *check, struct check_port *port)
{
	(port->is_pci ? check_pci : check_virtual)(check, port);
}

bool
check_shares_all(const struct check *check)
{
	/* Interfaces come last. */
	return check->port_count && check->ports->is_shared;
}

void
check_mtu(struct check *check)
{
	unsigned int mtu = check->mtu ?: DEFAULT_MTU;

	report_mtu(check, check->mtu ? FINE : WARN, mtu, check->mtu ? "" : ", the default,");
	if (!check->mtu)
		cure_by_setting(check, "mtu", "4200", "  # or 1500, without jumbo frames");
	for (unsigned int i = 0; i < check->port_count; i++) {
		long long now = file_number(check, NET "/crag%u/mtu", i);

		if (now >= 0 && now < mtu) {
			finding(check, WARN, "mtu",
				"crag%u has MTU %lld, which is below the setting", i, now);
			cure("ip link set crag%u mtu %u  # or restart cragd, if mtu has been "
			     "raised",
			     i, mtu);
		}
	}
}

/* Linux answers for any of its addresses on any interface. RoCE sent to the wrong MAC is lost. */
void
check_arp(struct check *check)
{
	if (file_number(check, "/proc/sys/net/ipv4/conf/all/arp_ignore") > 0) {
		finding(check, FINE, "arp",
			"each interface answers ARP only for its own addresses");
		return;
	}
	finding(check, WARN, "arp",
		"another NIC on the same network would answer ARP for crag0, and receive its "
		"traffic");
	cure("echo net.ipv4.conf.all.arp_ignore=1 >/etc/sysctl.d/60-crag-arp.conf && sysctl -p "
	     "/etc/sysctl.d/60-crag-arp.conf");
}
