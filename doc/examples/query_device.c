/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks which extensions there are. See cragdv_query_device(3). */
#include "loopback.h"

static void
print_capability(const struct cragdv_device_attr *attr, const char *name, uint64_t capability)
{
	printf("%s: %s\n", name, attr->capabilities & capability ? "yes" : "no");
}

int
main(void)
{
	struct ibv_context *context = open_crag();
	struct cragdv_device_attr attr;

	CHECK(!cragdv_query_device(context, &attr, sizeof(attr)));
	print_capability(&attr, "masked atomics", CRAGDV_CAP_MASKED_ATOMICS);
	print_capability(&attr, "fast registration", CRAGDV_CAP_FAST_REG);
	printf("pieces of a key: %u\n", attr.max_fast_reg_pieces);
	return ibv_close_device(context);
}
