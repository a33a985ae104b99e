/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the dynamic loader will give a program Crag's libraries. Main thread only. */
#pragma once

/*
 * Says why it will not, for a command as execvp takes it. The program may still be worth running,
 * because the programs that it starts can be served.
 */
void program_warn_if_unserved(const char *command);
