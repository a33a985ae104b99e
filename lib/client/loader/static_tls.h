/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * With an audit library, glibc sizes the threads' static storage before it has seen the program's
 * libraries. A program with jemalloc or a sanitizer's runtime then does not start. Such a program
 * is restarted with enough room. For the dynamic loader, before the program has run.
 */
#pragma once

#include <link.h>

/* Counts a library that the program starts with. It may restart the process. */
void static_tls_add(struct link_map *object);

/* After the last of them. The program's children do not inherit the room. */
void static_tls_settle(void);
