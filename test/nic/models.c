/* SPDX-License-Identifier: BSD-3-Clause */
/* The drivers that the test NIC imitates, as DPDK 22.11 and 24.11 have them. */
#include <limits.h>
#include <rte_version.h>

#include "nic.h"

#define ANY_OFFLOAD UINT64_MAX
#define SEGMENTS (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_TCP_TSO)
#define CONNECTX                                                                                   \
	.driver = "mlx5_pci", .kernel_interface = "near", .pfc_error = -ENOTSUP,                   \
	.reports_removal = true
#define IXGBE_VF                                                                                   \
	.driver = "net_ixgbe_vf", .scalar_offloads = ANY_OFFLOAD, .trust = NIC_REFUSED,            \
	.drops_vlans = true, .power_of_two_queues = true

static const struct nic_model models[] = {
	/* mlx5_dev_set_mtu, mlx5_allmulticast_enable */
	{"connectx", CONNECTX, .bus_info = "vendor_id=15b3, device_id=101d"},
	{"connectx_vf", CONNECTX, .bus_info = "vendor_id=15b3, device_id=101e",
	 .trust = NIC_DECEIVED},
	/* ICE_TX_NO_VECTOR_FLAGS, IAVF_TX_NO_VECTOR_FLAGS, and Linux's ice and i40e as the host */
	{"net_ice", .scalar_offloads = SEGMENTS},
	{"net_iavf", .scalar_offloads = SEGMENTS, .trust = NIC_DECEIVED, .drops_vlans = true},
	/* i40e_set_tx_function_flag, i40e_priority_flow_ctrl_set */
	{"net_i40e", .scalar_offloads = ANY_OFFLOAD, .pfc_error = -ENOSYS},
	/* ixgbe_set_tx_function, ixgbevf_dev_rx_init, ixgbevf_dev_allmulticast_enable */
	{"net_ixgbe", .scalar_offloads = ANY_OFFLOAD},
	{"net_ixgbe_vf", IXGBE_VF},
	{"net_e1000_igb_vf", .trust = NIC_REFUSED, .drops_vlans = true},
	/* bnxt_transmit_function */
	{"net_bnxt", .scalar_offloads = ANY_OFFLOAD},
	/* ena_tx_mbuf_prepare, ena_timer_wd_callback */
	{"net_ena", .trust = NIC_NO_FILTERS, .df_from_descriptor = true, .watchdog = true},
	/* gve_rx_burst. The second is the newer one, under a name that no quirk holds back. */
	{"net_gve", .trust = NIC_NO_FILTERS, .largest_piece = 4094,
	 .chains = RTE_VERSION >= RTE_VERSION_NUM(23, 7, 0, 0)},
	{"chaining", .trust = NIC_NO_FILTERS, .largest_piece = 4094, .chains = true},
	/* hn_attach, in 22.11 */
	{"net_netvsc", .fixed_mtu = true},
	/* mana_dev_configure */
	{"net_mana", .trust = NIC_NO_FILTERS, .power_of_two_queues = true},
	/* vmxnet3_dev_configure, vmxnet3_dev_rxtx_init */
	{"net_vmxnet3", .power_of_two_queues = true, .two_rx_rings = true},
	{"net_e1000_em", .power_of_two_buffers = true, .chains = true},
	{"net_virtio", .drops_vlans = true},
	{"net_virtio_user", .random_mac = true},
	/* eth_ixgbevf_dev_init, while the physical function is down */
	{"slow_host", IXGBE_VF, .reset_delays = 10},
	{"absent_host", IXGBE_VF, .reset_delays = UINT_MAX},
	/* These stand for drivers without a quirk. */
	{"slow_to_reset", .reset_delays = 3},
	{"untrusted", .trust = NIC_REFUSED},
	{"beyond_repair", .reset_error = -EIO},
};

const struct nic_model *
nic_model_named(const char *name)
{
	for (size_t i = 0; i < RTE_DIM(models); i++)
		if (!strcmp(models[i].name, name))
			return &models[i];
	rte_panic("the test NIC has no model %s\n", name);
}
