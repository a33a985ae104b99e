/* SPDX-License-Identifier: BSD-3-Clause */
/* What client and daemon share for the operations of <infiniband/cragdv.h>. */
#pragma once

#include "abi/rings.h"

/* The connection manager puts these on the wire too, in 16 bits. */
enum crag_extension {
	CRAG_EXTENSION_MASKED_ATOMICS = 1 << 0,
};

/* Those that a peer must understand, and that are therefore switched on for each RC QP. */
#define CRAG_QP_EXTENSIONS CRAG_EXTENSION_MASKED_ATOMICS

/* Adds to the QP's extensions, until it is reset. */
struct crag_extend_request {
	uint32_t handle;
	uint32_t extensions;
};

/* Opcodes of send requests, well clear of enum ibv_wr_opcode. */
enum {
	CRAG_WR_MASKED_CMP_AND_SWP = 30,
	CRAG_WR_MASKED_FETCH_AND_ADD,
};

/* The body of a masked atomic begins like that of any atomic with a list of one piece. */
struct crag_wqe_masked {
	struct crag_wqe_atomic operands;
	struct crag_sge result;
	uint64_t compare_mask;
	uint64_t mask; /* the bits to swap; or, to add, the top bit of each field */
};

/*
 * The `type` of a struct crag_wqe_bind that is a fast registration. A scatter list follows it, and
 * its `length` and `lkey` are not used.
 */
#define CRAG_BIND_LIST 0x100
