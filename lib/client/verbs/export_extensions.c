/* SPDX-License-Identifier: BSD-3-Clause */
/* The functions of <infiniband/cragdv.h>. */
#include <infiniband/cragdv.h>

#include "abi/extensions.h"
#include "client/base/convention.h"
#include "client/base/log.h"
#include "client/verbs/device.h"
#include "client/verbs/grh.h"
#include "client/verbs/query.h"

/* A structure's size in the release that brought it, by the member that was then its last. */
#define SIZE_UP_TO(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

static int
check_call(const struct ibv_context *context, size_t size, size_t least)
{
	if (!vb_device_is_ours(context->device))
		return -EOPNOTSUPP;
	return size < least
		       ? vb_refuse(
				 -EINVAL,
				 "the size argument is too small: pass the sizeof of the structure")
		       : 0;
}

bool
cragdv_is_supported(struct ibv_device *device)
{
	return vb_device_is_ours(device);
}

int
cragdv_query_device(struct ibv_context *context, struct cragdv_device_attr *attr, size_t size)
{
	int err = check_call(context, size, SIZE_UP_TO(struct cragdv_device_attr, capabilities));

	if (err)
		return vb_as_errno(err);

	const uint64_t all = CRAGDV_CAP_QUERY_DATAGRAM | CRAGDV_CAP_ALLOC |
			     CRAGDV_CAP_MASKED_ATOMICS | CRAGDV_CAP_FAST_REG;
	const struct cragdv_device_attr known = {
		.capabilities = all,
		.library_capabilities = all,
		.max_fast_reg_pieces = CRAG_MAX_SGE,
	};

	vb_copy_out(attr, size, &known, sizeof(known));
	return 0;
}

static int
describe(struct vb_context *ctx, const struct vb_grh *parsed, struct cragdv_datagram *datagram,
	 size_t size)
{
	struct ibv_gid_entry entry = {0};
	struct cragdv_datagram known = {
		.comp_mask = datagram->comp_mask & CRAGDV_DATAGRAM_GID_INDEX,
		.network = parsed->type == IBV_GID_TYPE_ROCE_V1 ? CRAGDV_NETWORK_ROCE_V1
			   : parsed->ipv4			? CRAGDV_NETWORK_IPV4
								: CRAGDV_NETWORK_IPV6,
		.gid_index = CRAGDV_NO_GID_INDEX,
	};

	if ((known.comp_mask & CRAGDV_DATAGRAM_GID_INDEX) && !parsed->multicast) {
		int err = vb_grh_reply_gid(ctx, VB_PORT, parsed, &entry);

		if (!err)
			known.gid_index = entry.gid_index;
		else if (err != -ENOENT)
			return err;
	}
	vb_gid_to_sockaddr(&parsed->source, entry.ndev_ifindex, &known.source);
	vb_gid_to_sockaddr(&parsed->destination, entry.ndev_ifindex, &known.destination);
	vb_copy_out(datagram, size, &known, sizeof(known));
	return 0;
}

int
cragdv_query_datagram(struct ibv_context *context, const struct ibv_wc *wc, const void *grh,
		      struct cragdv_datagram *datagram, size_t size)
{
	struct vb_grh parsed;
	int err = check_call(context, size, SIZE_UP_TO(struct cragdv_datagram, destination));

	if (!err)
		err = vb_grh_parse(wc, grh, &parsed);
	return vb_as_errno(err ?: describe(vb_context(context), &parsed, datagram, size));
}
