/* SPDX-License-Identifier: BSD-3-Clause */
/* crag selftest: becomes the program of app/crag-selftest, with Crag's libraries. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "library_path.h"

int
command_selftest(int argc, char **argv)
{
	char folder[PATH_MAX], program[PATH_MAX * 2];

	(void)argc;
	if (!library_folder(folder) || !library_set_variables())
		return EXIT_FAILURE;
	snprintf(program, sizeof(program), "%s/crag-selftest", folder);
	execv(program, argv);
	err(EXIT_FAILURE, "install Crag again: cannot run %s", program);
}
