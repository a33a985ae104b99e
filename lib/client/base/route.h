/* SPDX-License-Identifier: BSD-3-Clause */
/* Asks the kernel for the route of the caller's own network namespace. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* The address that it would send from, with port 0. Returns false if there is no route. */
bool vb_route_source(const struct sockaddr *destination, struct sockaddr_storage *source);
