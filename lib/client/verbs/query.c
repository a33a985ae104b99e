/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/query.h"

#include <endian.h>
#include <time.h>
#include <unistd.h>

#include "abi/port.h"
#include "client/base/log.h"
#include "client/verbs/raw.h"

/* 4.096 µs x 2^12 is 17 ms: an engine that shares its core may wait that long for it. */
#define ACK_DELAY 12

#define ODP_DATAGRAM (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV)
#define ODP_UNRELIABLE (ODP_DATAGRAM | IBV_ODP_SUPPORT_WRITE)
#define ODP_RELIABLE (ODP_UNRELIABLE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC)

static const struct ibv_device_attr limits = {
	.fw_ver = CRAG_VERSION,
	.max_mr_size = UINT64_MAX,
	.vendor_id = CRAG_VENDOR_ID,
	.vendor_part_id = CRAG_PART_ID,
	.max_qp = CRAG_MAX_QP,
	.max_qp_wr = CRAG_MAX_WR,
	.device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
			    IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
			    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_XRC |
			    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
	.max_sge = CRAG_MAX_SGE,
	.max_sge_rd = CRAG_MAX_SGE,
	.max_cq = CRAG_MAX_CQ,
	.max_cqe = CRAG_MAX_CQE,
	.max_mr = CRAG_MAX_MR,
	.max_pd = CRAG_MAX_PD,
	.max_res_rd_atom = CRAG_MAX_RD_ATOMIC * CRAG_MAX_QP,
	.atomic_cap = IBV_ATOMIC_HCA,
	.max_mw = CRAG_MAX_MW,
	.max_mcast_grp = CRAG_MAX_MCAST_GROUPS,
	.max_mcast_qp_attach = CRAG_MAX_MCAST_QPS,
	.max_total_mcast_qp_attach = CRAG_MAX_MCAST_GROUPS * CRAG_MAX_MCAST_QPS,
	.max_ah = CRAG_MAX_AH,
	.max_srq = CRAG_MAX_SRQ,
	.max_srq_wr = CRAG_MAX_WR,
	.max_srq_sge = CRAG_MAX_SGE,
	.max_pkeys = 1,
	.local_ca_ack_delay = ACK_DELAY,
	.phys_port_cnt = 1,
};

void
vb_copy_out(void *to, size_t room, const void *from, size_t size)
{
	memset(to, 0, room);
	memcpy(to, from, size < room ? size : room);
}

static int
check_port(uint32_t port)
{
	return port == VB_PORT ? 0 : vb_refuse(-EINVAL, "there is no port %u: use port 1", port);
}

int
vb_query_device(struct vb_context *ctx, void *attr, size_t size)
{
	struct ibv_device_attr_ex all = {
		.orig_attr = limits,
		.odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
		.odp_caps.per_transport_caps.rc_odp_caps = ODP_RELIABLE,
		.odp_caps.per_transport_caps.uc_odp_caps = ODP_UNRELIABLE,
		.odp_caps.per_transport_caps.ud_odp_caps = ODP_DATAGRAM,
		.xrc_odp_caps = ODP_RELIABLE & ~IBV_ODP_SUPPORT_RECV,
		.completion_timestamp_mask = UINT64_MAX,
		.hca_core_clock = CRAG_CLOCK_KHZ,
		.device_cap_flags_ex = limits.device_cap_flags,
		.phys_port_cnt_ex = limits.phys_port_cnt,
	};

	if (size < sizeof(all.orig_attr))
		return -EINVAL;
	if (ctx->raw_packets)
		vb_raw_advertise(&all);
	all.orig_attr.max_qp_rd_atom = all.orig_attr.max_qp_init_rd_atom = (int)ctx->read_depth;
	all.orig_attr.node_guid = ctx->guid;
	all.orig_attr.sys_image_guid = ctx->guid;
	all.orig_attr.page_size_cap = -(uint64_t)sysconf(_SC_PAGESIZE);
	vb_copy_out(attr, size, &all, sizeof(all));
	return 0;
}

int
vb_query_port(struct vb_context *ctx, uint32_t port, void *attr, size_t size)
{
	struct crag_port_reply reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_PORT, VB_REPLY(reply)};
	int err = check_port(port) ?: vb_call(ctx, &call);

	if (err)
		return err;

	struct ibv_port_attr all = {
		.state = reply.state,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = reply.active_mtu,
		.gid_tbl_len = CRAG_MAX_GIDS,
		.port_cap_flags = IBV_PORT_IP_BASED_GIDS,
		.max_msg_sz = CRAG_MAX_MESSAGE,
		.bad_pkey_cntr = reply.bad_pkeys,
		.qkey_viol_cntr = reply.bad_qkeys,
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = crag_port_rate(reply.speed_mbps)->width,
		.active_speed = crag_port_rate(reply.speed_mbps)->speed,
		.phys_state =
			reply.state == IBV_PORT_ACTIVE ? CRAG_PHYS_LINK_UP : CRAG_PHYS_DISABLED,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
		.flags = IBV_QPF_GRH_REQUIRED,
	};

	vb_copy_out(attr, size, &all, sizeof(all));
	return 0;
}

int
vb_query_port_speed(struct vb_context *ctx, uint32_t port, uint64_t *speed)
{
	struct crag_port_reply reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_PORT, VB_REPLY(reply)};
	int err = check_port(port) ?: vb_call(ctx, &call);

	if (!err)
		*speed = crag_port_mbps(reply.speed_mbps) / 100;
	return err;
}

int
vb_query_clock(struct ibv_values_ex *values)
{
	if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
		return -EINVAL;
	if (values->comp_mask)
		clock_gettime(CLOCK_MONOTONIC, &values->raw_clock);
	return 0;
}

int
vb_query_gid(struct vb_context *ctx, uint32_t port, uint32_t index, uint32_t flags, void *entry,
	     size_t size)
{
	struct crag_index_request request = {.index = index};
	struct crag_gid_reply reply;
	struct crag_call call = {.op = CRAG_OP_QUERY_GID, VB_REQUEST(request), VB_REPLY(reply)};

	if (flags || size < sizeof(struct ibv_gid_entry) || index >= CRAG_MAX_GIDS)
		return -EINVAL;

	int err = check_port(port) ?: vb_call(ctx, &call);

	if (err)
		return err;

	struct ibv_gid_entry found = {.gid_index = index,
				      .port_num = port,
				      .gid_type = reply.type,
				      .ndev_ifindex = reply.ifindex};

	memcpy(found.gid.raw, reply.gid, sizeof(reply.gid));
	vb_copy_out(entry, size, &found, sizeof(found));
	return 0;
}

int
vb_query_gid_table(struct vb_context *ctx, void *entries, size_t room, uint32_t flags, size_t size)
{
	size_t count = 0;

	if (!room || size < sizeof(struct ibv_gid_entry))
		return -EINVAL;
	for (uint32_t index = 0; index < CRAG_MAX_GIDS; index++) {
		struct ibv_gid_entry entry;
		int err = vb_query_gid(ctx, VB_PORT, index, flags, &entry, sizeof(entry));

		if (err == -ENODATA)
			continue;
		if (err)
			return err;
		if (count == room)
			return -EINVAL;
		vb_copy_out((char *)entries + count++ * size, size, &entry, sizeof(entry));
	}
	return count;
}

int
vb_query_pkey(uint32_t port, int index, __be16 *pkey)
{
	int err = index ? -EINVAL : check_port(port);

	if (!err)
		*pkey = htobe16(CRAG_PKEY);
	return err;
}

int
vb_find_pkey(uint32_t port, __be16 pkey)
{
	return check_port(port) ?: be16toh(pkey) == CRAG_PKEY ? 0 : -ENOENT;
}
