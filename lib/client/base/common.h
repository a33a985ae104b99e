/* SPDX-License-Identifier: BSD-3-Clause */
/* Small things that both client libraries use throughout. */
#pragma once

#include <stddef.h>

#define VB_PORT 1

#define vb_container(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The fields of a struct crag_call for the variable that holds its request, or its reply. */
#define VB_REQUEST(variable) .request = &(variable), .request_size = sizeof(variable)
#define VB_REPLY(variable) .reply = &(variable), .reply_size = sizeof(variable)
