/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds out who has UDP port 4791 in this network namespace. For the control thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Says who, and how to get it from them. Returns false if it is this process. */
bool crag_name_port_holder(char *text, size_t size);
