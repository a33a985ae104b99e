/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows a device as sysfs shows the kernel's: see abi/sysfs.h. For the control thread. */
#pragma once

#include "daemon/device/module.h"

extern const struct crag_module crag_sysfs_module;
