/* SPDX-License-Identifier: BSD-3-Clause */
/* Waits for a descriptor, and treats signals as a blocking read does. It needs no lock. */
#pragma once

/* Returns -EINTR after a handler without SA_RESTART. It may return 0 early. */
int rcm_wait_readable(int fd);
