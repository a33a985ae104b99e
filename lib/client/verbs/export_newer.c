/* SPDX-License-Identifier: BSD-3-Clause */
/* The newer verbs that work only on other devices, and the one that tells the port's speed. */
#include "client/verbs/newer.h"
#include "client/verbs/query.h"

/* The start of struct ibv_dmah and of struct ibv_comp_cntr. */
struct object {
	struct ibv_context *context;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LACKING(type, name, parameters, arguments, context, refusal)                               \
	VB_NEWER(type, name, parameters);                                                          \
	type vb_##name parameters                                                                  \
	{                                                                                          \
		__auto_type stock = VB_STOCK_FOR(context, name);                                   \
		if (stock)                                                                         \
			return stock arguments;                                                    \
		errno = EOPNOTSUPP;                                                                \
		return refusal;                                                                    \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

#define COUNTER(name, type)                                                                        \
	LACKING(int, name, (struct object * counter, type value), (counter, value),                \
		counter->context, EOPNOTSUPP)

/* clang-format off */
LACKING(void *, ibv_alloc_dmah, (struct ibv_context *context, void *attr), (context, attr),
	context, NULL)
LACKING(int, ibv_dealloc_dmah, (struct object *dmah), (dmah), dmah->context, EOPNOTSUPP)
LACKING(int, ibv_dm_export_dmabuf_fd, (struct ibv_dm *dm), (dm), dm->context, -1)
LACKING(int, _ibv_query_comp_cntr_caps, (struct ibv_context *context, void *caps, size_t size),
	(context, caps, size), context, EOPNOTSUPP)
LACKING(void *, ibv_create_comp_cntr, (struct ibv_context *context, void *attr), (context, attr),
	context, NULL)
LACKING(int, ibv_destroy_comp_cntr, (struct object *counter), (counter), counter->context,
	EOPNOTSUPP)
LACKING(int, ibv_qp_attach_comp_cntr, (struct ibv_qp *qp, void *counter, void *attr),
	(qp, counter, attr), qp->context, EOPNOTSUPP)
COUNTER(ibv_set_comp_cntr, uint64_t)
COUNTER(ibv_set_err_comp_cntr, uint64_t)
COUNTER(ibv_inc_comp_cntr, uint64_t)
COUNTER(ibv_inc_err_comp_cntr, uint64_t)
COUNTER(ibv_read_comp_cntr, uint64_t *)
COUNTER(ibv_read_err_comp_cntr, uint64_t *)

VB_NEWER(int, ibv_query_port_speed, (struct ibv_context *context, uint32_t port, uint64_t *speed));
/* clang-format on */

int
vb_ibv_query_port_speed(struct ibv_context *context, uint32_t port, uint64_t *speed)
{
	__auto_type stock = VB_STOCK_FOR(context, ibv_query_port_speed);

	if (stock)
		return stock(context, port, speed);
	return vb_as_errno(vb_device_is_ours(context->device)
				   ? vb_query_port_speed(vb_context(context), port, speed)
				   : -EOPNOTSUPP);
}
