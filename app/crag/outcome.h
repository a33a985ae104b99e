/* SPDX-License-Identifier: BSD-3-Clause */
/* What came of a reload or a restart. */
#pragma once

/* Waits for it at the daemon's pipe, prints it, and returns the exit status. */
int outcome_show(int answer, const char *deed, const char *further_cure);
