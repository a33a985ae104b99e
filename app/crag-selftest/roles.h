/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ends of the test. Only the connection's thread may call these. */
#pragma once

#include "connection.h"

/* Runs each operation at each size for about `seconds`, and prints a line for it. */
bool requester_run(struct connection *connection, double seconds);

/* Prepares and checks what the requester asks for, until that ends the test. */
bool responder_run(struct connection *connection);
