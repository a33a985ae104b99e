/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes a descriptor that cannot travel over a socket, as an io_uring's cannot. A thread that lives
 * only for this makes a system call, which a seccomp filter of its own hands to the daemon, and the
 * daemon answers with the descriptor: see seccomp_unotify(2). Neither side needs a privilege, and
 * the program's own threads keep their filters. Any thread may call this.
 */
#pragma once

#include <stdint.h>

#include "client/verbs/context.h"

/*
 * Makes the call with a listener as its descriptor, and with the id of the notification stored at
 * `id`, which lies in its request. Returns the descriptor; or -ENOSYS if the kernel refuses.
 */
int vb_addfd_call(struct vb_context *ctx, struct crag_call *call, uint64_t *id);
