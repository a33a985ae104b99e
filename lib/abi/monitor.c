/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/monitor.h"

#include <infiniband/verbs.h>

const char *
crag_qp_type_name(unsigned int type)
{
	switch (type) {
	case IBV_QPT_RC:
		return "RC";
	case IBV_QPT_UC:
		return "UC";
	case IBV_QPT_UD:
		return "UD";
	case IBV_QPT_RAW_PACKET:
		return "RAW_PACKET";
	case IBV_QPT_XRC_SEND:
		return "XRC_SEND";
	default:
		return "XRC_RECV";
	}
}

const char *
crag_qp_state_name(unsigned int state)
{
	static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

	return state <= IBV_QPS_ERR ? names[state] : "an unknown state";
}
