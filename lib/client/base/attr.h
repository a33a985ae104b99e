/* SPDX-License-Identifier: BSD-3-Clause */
/* Attributes of QPs and address handles, to and from the control protocol. For any thread. */
#pragma once

#include <infiniband/verbs.h>

#include "abi/control.h"

struct crag_ah_attr vb_ah_attr_encode(const struct ibv_ah_attr *attr);
struct ibv_ah_attr vb_ah_attr_decode(const struct crag_ah_attr *attr);
struct crag_qp_attr vb_qp_attr_encode(const struct ibv_qp_attr *attr);
struct ibv_qp_attr vb_qp_attr_decode(const struct crag_qp_attr *attr);
