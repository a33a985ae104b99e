/* SPDX-License-Identifier: BSD-3-Clause */
/* For the main thread. */
#pragma once

#include "daemon/config/config.h"

/*
 * Under a service manager, waits a while for the host to set up the interfaces that are to be
 * shared. They may not exist yet, and a driver that has an XDP program refuses a jumbo MTU.
 */
void boot_await_interfaces(const struct crag_config *config);
