/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows crag0, crag1, ... under /sys/class/infiniband. The process must have only one thread. */
#pragma once

/*
 * Moves the caller to a mount namespace in which /sys/class/infiniband/crag0/device/net names the
 * device's interface, beside all that was there. Without that interface, or without the privilege
 * to mount, /sys stays as it is: most programs never look.
 */
void sysfs_supply(void);
