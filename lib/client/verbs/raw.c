/* SPDX-License-Identifier: BSD-3-Clause */
/* What a raw packet QP adds to the making of a QP. */
#include "client/verbs/raw.h"

#include <sys/socket.h>

#include "client/base/log.h"

#define RSS_FIELDS (IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)

static int
parse_rss(struct vb_context *ctx, const struct ibv_qp_init_attr_ex *attr, struct vb_raw *raw)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;

	if ((attr->comp_mask & RSS_FIELDS) != RSS_FIELDS || !attr->rwq_ind_tbl)
		return vb_refuse(-EINVAL, "an RSS QP needs both an indirection table and a hash");
	if (hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ ||
	    hash->rx_hash_fields_mask & ~(uint64_t)CRAG_RSS_FIELDS)
		return vb_refuse(-EOPNOTSUPP, "the RSS hash is not supported: use Toeplitz, over "
					      "IP addresses and TCP or UDP ports");
	if (hash->rx_hash_key_len != CRAG_RSS_KEY_LEN || !hash->rx_hash_key)
		return vb_refuse(-EINVAL, "the RSS hash needs a key of %d bytes", CRAG_RSS_KEY_LEN);
	raw->table = (struct vb_rss_table *)attr->rwq_ind_tbl;
	raw->hash_fields = hash->rx_hash_fields_mask;
	memcpy(raw->hash_key, hash->rx_hash_key, CRAG_RSS_KEY_LEN);
	return vb_check_owner(ctx, attr->rwq_ind_tbl->context, "indirection table");
}

int
vb_raw_parse(struct vb_context *ctx, const struct ibv_qp_init_attr_ex *attr, struct vb_raw *raw)
{
	bool rss = attr->comp_mask & RSS_FIELDS;

	*raw = (struct vb_raw){0};
	if (attr->comp_mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER)
		raw->max_tso_header = attr->max_tso_header;
	if (attr->qp_type != IBV_QPT_RAW_PACKET)
		return rss || raw->max_tso_header
			       ? vb_refuse(-EOPNOTSUPP,
					   "this QP type has no RSS or TSO: use IBV_QPT_RAW_PACKET")
			       : 0;
	if (rss)
		return parse_rss(ctx, attr, raw);
	return attr->send_cq && attr->recv_cq
		       ? 0
		       : vb_refuse(-EINVAL,
				   "a raw packet QP without RSS needs both send_cq and recv_cq");
}

/* With protocol 0 the socket receives nothing. */
int
vb_raw_open_proof(struct crag_fds *fds)
{
	int sock = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), err = errno;

	if (sock < 0)
		return vb_refuse(
			-err,
			"a raw packet QP needs CAP_NET_RAW, and a packet socket to prove it "
			"(%s): run the program with that capability",
			strerror(err));
	*fds = (struct crag_fds){.count = 1, .fd = {sock}};
	return 0;
}

void
vb_raw_advertise(struct ibv_device_attr_ex *attr)
{
	const uint32_t flags = IBV_DEVICE_RAW_IP_CSUM | IBV_DEVICE_MANAGED_FLOW_STEERING;

	attr->orig_attr.device_cap_flags |= flags;
	attr->device_cap_flags_ex |= flags;
	attr->raw_packet_caps = IBV_RAW_PACKET_CAP_IP_CSUM;
	attr->tso_caps = (struct ibv_tso_caps){CRAG_MAX_TSO, 1u << IBV_QPT_RAW_PACKET};
	attr->max_wq_type_rq = CRAG_MAX_QP;
	attr->rss_caps = (struct ibv_rss_caps){
		.supported_qpts = 1u << IBV_QPT_RAW_PACKET,
		.max_rwq_indirection_tables = CRAG_MAX_QP,
		.max_rwq_indirection_table_size = CRAG_MAX_RSS_TABLE,
		.rx_hash_fields_mask = CRAG_RSS_FIELDS,
		.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
	};
}
