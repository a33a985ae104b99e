/* SPDX-License-Identifier: BSD-3-Clause */
/* What keeps DPDK from a NIC, as told by a made-up sysfs. */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "port/port.h"

#define NIC "0000:3b:00.0"
#define SIBLING "0000:3b:00.1"

static char folder[] = "/tmp/crag-pci-XXXXXX";
static char why[320];

static void
enter_folder(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder));
	cr_assert(!mkdir("group", 0700) && !mkdir("group/devices", 0700));
}

static int
remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
	(void)file, (void)kind, (void)place;
	return remove(path);
}

static void
remove_folder(void)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(pci, .init = enter_folder, .fini = remove_folder);

/* All are in one IOMMU group. */
static void
plug_in(const char *address, const char *driver)
{
	char member[PATH_MAX], target[PATH_MAX];

	snprintf(member, sizeof(member), "../group/devices/%s", address);
	snprintf(target, sizeof(target), "../../bus/pci/drivers/%s", driver ?: "");
	cr_assert(!mkdir(address, 0700) && !chdir(address));
	cr_assert(!symlink("../group", "iommu_group") && !mkdir(member, 0700));
	cr_assert(!driver || !symlink(target, "driver"));
	cr_assert(!chdir(".."));
}

static void
expect(const char *device, bool has_memory, int err, const char *cause, const char *cure)
{
	cr_assert_eq(crag_port_check_pci(folder, device, has_memory, why, sizeof(why)), err, "%s",
		     why);
	cr_assert(strstr(why, cause) && strstr(why, cure), "%s", why);
}

Test(pci, a_nic_on_vfio_passes_beside_devices_that_the_kernel_does_not_use)
{
	plug_in(NIC, "vfio-pci");
	plug_in(SIBLING, NULL);
	plug_in("0000:3a:00.0", "pcieport");
	expect("3b:00.0,some=argument", true, 0, "", "");
}

Test(pci, a_nic_that_dpdk_shares_with_the_kernel_passes)
{
	plug_in(NIC, "mlx5_core");
	plug_in(SIBLING, "mlx5_core");
	expect(NIC, true, 0, "", "");
}

Test(pci, a_wrong_address)
{
	expect(NIC, true, -ENODEV, "no PCI device " NIC, "dpdk-devbind.py --status");
}

Test(pci, a_nic_that_is_not_bound_to_vfio)
{
	plug_in(NIC, "ixgbe");
	plug_in(SIBLING, NULL);
	expect("3b:00.0", true, -EBUSY, "still bound to the kernel's ixgbe",
	       "--bind=vfio-pci " NIC);
	expect(SIBLING, true, -EBUSY, "bound to no driver", "--bind=vfio-pci " SIBLING);
}

Test(pci, a_shared_iommu_group)
{
	plug_in(NIC, "vfio-pci");
	plug_in(SIBLING, "ixgbe");
	expect(NIC, true, -EBUSY, "shares its IOMMU group", "--bind=vfio-pci " SIBLING);
}

Test(pci, no_hugepages)
{
	plug_in(NIC, "vfio-pci");
	expect(NIC, false, -ENOMEM, "needs hugepages", "dpdk-hugepages.py --setup");
}

Test(pci, a_connectx_is_doubted_while_it_has_gids_of_its_own)
{
	static const char *const path[] = {"sys",	 "bus",	   "pci",   "devices", NIC,
					   "infiniband", "mlx5_0", "ports", "1",       "gids"};

	for (size_t i = 0; i < sizeof(path) / sizeof(*path); i++) {
		cr_assert(!mkdir(path[i], 0700) && !chdir(path[i]));
		cr_assert(strcmp(path[i], NIC) != 0 ||
			  !symlink("../../drivers/mlx5_core", "driver"));
	}
	cr_assert_not(crag_port_doubt_pci(folder, "3b:00.0,txq_inline_max=0", why, sizeof(why)));
	cr_assert(!mkdir("0", 0700));
	cr_assert(crag_port_doubt_pci(folder, "3b:00.0,txq_inline_max=0", why, sizeof(why)));
	cr_assert(strstr(why, "devlink dev reload pci/" NIC "`"), "%s", why);
}
