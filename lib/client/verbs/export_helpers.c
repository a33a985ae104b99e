/* SPDX-License-Identifier: BSD-3-Clause */
/* The exported functions that concern no device. The stock library does their work. */
#include "client/verbs/dispatch.h"

/* No installed header declares these. */
struct ib_uverbs_ah_attr;
struct ib_uverbs_qp_attr;
struct ib_user_path_rec;
struct ibv_sa_path_rec;

/* `otherwise` is the answer on a machine that has lost its stock library. */
#define FORWARD(type, name, parameters, arguments, otherwise)                                      \
	type name parameters;                                                                      \
	type name parameters                                                                       \
	{                                                                                          \
		__auto_type stock = VB_STOCK(name);                                                \
		return stock ? stock arguments : (otherwise);                                      \
	}

/* clang-format off */
FORWARD(const char *, ibv_wc_status_str, (enum ibv_wc_status status), (status), "unknown")
FORWARD(const char *, ibv_event_type_str, (enum ibv_event_type event), (event), "unknown")
FORWARD(const char *, ibv_node_type_str, (enum ibv_node_type node_type), (node_type), "unknown")
FORWARD(const char *, ibv_port_state_str, (enum ibv_port_state port_state), (port_state), "unknown")
FORWARD(int, ibv_rate_to_mult, (enum ibv_rate rate), (rate), -1)
FORWARD(int, ibv_rate_to_mbps, (enum ibv_rate rate), (rate), -1)
FORWARD(enum ibv_rate, mult_to_ibv_rate, (int mult), (mult), IBV_RATE_MAX)
FORWARD(enum ibv_rate, mbps_to_ibv_rate, (int mbps), (mbps), IBV_RATE_MAX)
FORWARD(const char *, ibv_get_sysfs_path, (void), (), "/sys")
FORWARD(int, ibv_read_sysfs_file, (const char *dir, const char *file, char *text, size_t size),
	(dir, file, text, size), -1)
FORWARD(int, ibv_dontfork_range, (void *start, size_t size), (start, size), 0)
FORWARD(int, ibv_dofork_range, (void *start, size_t size), (start, size), 0)
FORWARD(void, ibv_copy_ah_attr_from_kern, (struct ibv_ah_attr *to, struct ib_uverbs_ah_attr *from),
	(to, from), (void)0)
FORWARD(void, ibv_copy_qp_attr_from_kern, (struct ibv_qp_attr *to, struct ib_uverbs_qp_attr *from),
	(to, from), (void)0)
FORWARD(void, ibv_copy_path_rec_from_kern,
	(struct ibv_sa_path_rec *to, struct ib_user_path_rec *from), (to, from), (void)0)
FORWARD(void, ibv_copy_path_rec_to_kern,
	(struct ib_user_path_rec *to, struct ibv_sa_path_rec *from), (to, from), (void)0)
/* clang-format on */

/* Crag needs no preparation for fork; other devices may. */
int
ibv_fork_init(void)
{
	return vb_device_others_may_exist() ? VB_STOCK(ibv_fork_init)() : 0;
}

enum ibv_fork_status
ibv_is_fork_initialized(void)
{
	return vb_device_others_may_exist() ? VB_STOCK(ibv_is_fork_initialized)()
					    : IBV_FORK_UNNEEDED;
}
