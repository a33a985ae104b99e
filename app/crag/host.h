/* SPDX-License-Identifier: BSD-3-Clause */
/* The address of a host that the command line names. Main thread only. */
#pragma once

#include "abi/cm.h"

/* `family` may be AF_UNSPEC. Returns 0, or says what is wrong and returns the exit status. */
int host_look_up(const char *name, int family, union crag_cm_address *host);
