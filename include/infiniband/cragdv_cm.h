/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Crag's own options for rdma_set_option. They are plain constants, so a program that uses them
 * still links and runs with the stock librdmacm, where setting one fails with ENOSYS.
 */
#ifndef INFINIBAND_CRAGDV_CM_H
#define INFINIBAND_CRAGDV_CM_H

enum {
	CRAGDV_OPTION_LEVEL = 0xc4a6,
};

enum {
	/* An int that holds an enum cragdv_roce_version. Set it before rdma_resolve_addr. */
	CRAGDV_OPTION_ROCE_VERSION = 0,
};

enum cragdv_roce_version {
	CRAGDV_ROCE_V2,	      /* the default */
	CRAGDV_ROCE_V1,	      /* EPROTONOSUPPORT while the device has v1 switched off */
	CRAGDV_ROCE_DISCOVER, /* v2, then v1 if the peer is on the same link and stays silent */
};

#endif
