/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rdma-core numbers its private symbol version after the release that last changed it. Its own
 * tools, such as ibv_devinfo, take one function from there. This exports it under each number.
 */
#include "client/verbs/query.h"

__typeof__(ibv_query_gid_type) vb_query_gid_type_of_any_release;

int
vb_query_gid_type_of_any_release(struct ibv_context *context, uint8_t port, unsigned int index,
				 enum vb_sysfs_gid_type *type)
{
	return ibv_query_gid_type(context, port, index, type);
}

__asm__(".irp number, " CRAG_OTHER_PRIVATE_NUMBERS "\n"
	".symver vb_query_gid_type_of_any_release, ibv_query_gid_type@IBVERBS_PRIVATE_\\number\n"
	".endr");
