/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the first device as libibverbs and librdmacm each see it. It can also be a plug-in. */
#include <stdio.h>

#include <rdma/rdma_cma.h>

int
main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context **contexts = rdma_get_devices(NULL);

	printf("%s %s\n", devices && *devices ? ibv_get_device_name(*devices) : "none",
	       contexts && *contexts ? (*contexts)->device->name : "none");
	return fflush(stdout);
}
