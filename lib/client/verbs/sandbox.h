/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A seccomp filter may kill a process for a call that it does not list, as systemd's do by default.
 * These say whether the calls of pinning and of watching can be tried. Any thread may call them.
 */
#pragma once

#include <stdbool.h>

bool vb_may_try_pinning(void);
bool vb_may_try_watching(void);
