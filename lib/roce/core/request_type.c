/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/core/request_type.h"
#include "roce/core/qp.h"

#define RELIABLE (CRAG_ON(CRAG_RC) | CRAG_ON(CRAG_XRC))
#define CONNECTED (RELIABLE | CRAG_ON(CRAG_UC))
#define ANY (CONNECTED | CRAG_ON(CRAG_UD))

#define SEND(suffix)                                                                               \
	{                                                                                          \
		CRAG_SEND_MIDDLE, CRAG_SEND_FIRST, CRAG_SEND_LAST##suffix, CRAG_SEND_ONLY##suffix  \
	}
#define WRITE(suffix)                                                                              \
	{                                                                                          \
		CRAG_WRITE_MIDDLE, CRAG_WRITE_FIRST, CRAG_WRITE_LAST##suffix,                      \
			CRAG_WRITE_ONLY##suffix                                                    \
	}
#define SINGLE(operation)                                                                          \
	{                                                                                          \
		operation, operation, operation, operation                                         \
	}

const struct crag_request_type crag_request_types[CRAG_REQUEST_TYPES] = {
	[IBV_WR_SEND] = {CRAG_REQUEST_SEND, IBV_WC_SEND, ANY | CRAG_ON(CRAG_RAW), SEND()},
	[IBV_WR_TSO] = {CRAG_REQUEST_SEND, IBV_WC_TSO, CRAG_ON(CRAG_RAW), {0}},
	[IBV_WR_SEND_WITH_IMM] = {CRAG_REQUEST_SEND, IBV_WC_SEND, ANY, SEND(_IMM)},
	[IBV_WR_SEND_WITH_INV] = {CRAG_REQUEST_SEND, IBV_WC_SEND, RELIABLE, SEND(_INV)},
	[IBV_WR_RDMA_WRITE] = {CRAG_REQUEST_WRITE, IBV_WC_RDMA_WRITE, CONNECTED, WRITE()},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {CRAG_REQUEST_WRITE, IBV_WC_RDMA_WRITE, CONNECTED,
					WRITE(_IMM)},
	[IBV_WR_RDMA_READ] = {CRAG_REQUEST_READ, IBV_WC_RDMA_READ, RELIABLE,
			      SINGLE(CRAG_READ_REQUEST)},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {CRAG_REQUEST_ATOMIC, IBV_WC_COMP_SWAP, RELIABLE,
				       SINGLE(CRAG_COMPARE_SWAP)},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {CRAG_REQUEST_ATOMIC, IBV_WC_FETCH_ADD, RELIABLE,
					 SINGLE(CRAG_FETCH_ADD)},
	[IBV_WR_ATOMIC_WRITE] = {CRAG_REQUEST_ATOMIC_WRITE, IBV_WC_ATOMIC_WRITE, RELIABLE,
				 SINGLE(CRAG_ATOMIC_WRITE)},
	[CRAG_WR_MASKED_CMP_AND_SWP] = {CRAG_REQUEST_ATOMIC, IBV_WC_COMP_SWAP, CRAG_ON(CRAG_RC),
					SINGLE(CRAG_MASKED_COMPARE_SWAP)},
	[CRAG_WR_MASKED_FETCH_AND_ADD] = {CRAG_REQUEST_ATOMIC, IBV_WC_FETCH_ADD, CRAG_ON(CRAG_RC),
					  SINGLE(CRAG_MASKED_FETCH_ADD)},
	[IBV_WR_LOCAL_INV] = {CRAG_REQUEST_LOCAL, IBV_WC_LOCAL_INV, CONNECTED, {0}},
	[IBV_WR_BIND_MW] = {CRAG_REQUEST_LOCAL, IBV_WC_BIND_MW, CONNECTED, {0}},
};
