/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks which extensions there are. See cragdv_query_device(3). */
#include "loopback.h"

static void
tell(const struct cragdv_device_attr *attr, const char *name, uint64_t capability)
{
	printf("%s: %s\n", name,
	       attr->capabilities & capability		 ? "yes"
	       : attr->library_capabilities & capability ? "no, the daemon is too old"
							 : "no, the library is too old");
}

int
main(void)
{
	struct ibv_context *context = open_crag();
	struct cragdv_device_attr attr;

	CHECK(!cragdv_query_device(context, &attr, sizeof(attr)));
	tell(&attr, "masked atomics", CRAGDV_CAP_MASKED_ATOMICS);
	tell(&attr, "fast registration", CRAGDV_CAP_FAST_REG);
	printf("pieces of a key: %u\n", attr.max_fast_reg_pieces);
	return ibv_close_device(context);
}
