/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the process again as it was started. Call it only before any of the program has run. */
#pragma once

/* With one more variable, given as NAME=VALUE. Returns only if it has failed. */
void restart_with(char **environment, char *variable);
