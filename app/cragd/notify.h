/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

/* Sends a state of sd_notify(3) to the service manager, if one has started the daemon. */
void notify(const char *state);
