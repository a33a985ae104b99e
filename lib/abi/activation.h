/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether `crag activate` has given Crag's libraries to every program of the host. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

/* ldconfig reads such files in the order of their names, and the first library of a name wins. */
#define CRAG_ACTIVATION_FILE "/etc/ld.so.conf.d/000-crag.conf"

static inline bool
crag_is_activated(void)
{
	return !access(CRAG_ACTIVATION_FILE, F_OK);
}
