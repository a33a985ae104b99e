/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The versions of symbols that programs built before 2007 bind to, with structures of another
 * shape. Such a program is refused a device list, so it has nothing to pass to the other calls.
 */
#include <errno.h>
#include <stddef.h>

#include "client/base/convention.h"
#include "client/base/log.h"

void *vb_compat_pointer(void);
int vb_compat_status(void);
void vb_compat_nothing(void);

int
vb_compat_status(void)
{
	return vb_as_errno(-EOPNOTSUPP);
}

void *
vb_compat_pointer(void)
{
	vb_log(VB_LOG_REFUSAL, "the program uses the verbs of libibverbs 1.0: rebuild it");
	vb_compat_status();
	return NULL;
}

void
vb_compat_nothing(void)
{
}

#define COMPAT(kind, name, node) __asm__(".symver vb_compat_" #kind ", " #name "@IBVERBS_" #node)

COMPAT(nothing, ibv_ack_async_event, 1.0);
COMPAT(nothing, ibv_ack_cq_events, 1.0);
COMPAT(nothing, ibv_free_device_list, 1.0);
COMPAT(nothing, ibv_register_driver, 1.1);
COMPAT(pointer, ibv_alloc_pd, 1.0);
COMPAT(pointer, ibv_create_ah, 1.0);
COMPAT(pointer, ibv_create_cq, 1.0);
COMPAT(pointer, ibv_create_qp, 1.0);
COMPAT(pointer, ibv_create_srq, 1.0);
COMPAT(pointer, ibv_get_device_guid, 1.0);
COMPAT(pointer, ibv_get_device_list, 1.0);
COMPAT(pointer, ibv_get_device_name, 1.0);
COMPAT(pointer, ibv_open_device, 1.0);
COMPAT(pointer, ibv_reg_mr, 1.0);
COMPAT(status, ibv_attach_mcast, 1.0);
COMPAT(status, ibv_close_device, 1.0);
COMPAT(status, ibv_dealloc_pd, 1.0);
COMPAT(status, ibv_dereg_mr, 1.0);
COMPAT(status, ibv_destroy_ah, 1.0);
COMPAT(status, ibv_destroy_cq, 1.0);
COMPAT(status, ibv_destroy_qp, 1.0);
COMPAT(status, ibv_destroy_srq, 1.0);
COMPAT(status, ibv_detach_mcast, 1.0);
COMPAT(status, ibv_get_async_event, 1.0);
COMPAT(status, ibv_get_cq_event, 1.0);
COMPAT(status, ibv_modify_qp, 1.0);
COMPAT(status, ibv_modify_srq, 1.0);
COMPAT(status, ibv_query_device, 1.0);
COMPAT(status, ibv_query_gid, 1.0);
COMPAT(status, ibv_query_pkey, 1.0);
COMPAT(status, ibv_query_port, 1.0);
COMPAT(status, ibv_query_qp, 1.0);
COMPAT(status, ibv_query_srq, 1.0);
COMPAT(status, ibv_resize_cq, 1.0);
