/* SPDX-License-Identifier: BSD-3-Clause */
/* crag run: becomes the given program, with Crag's libraries in front of the system's. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "library_path.h"
#include "program.h"

/* As env(1) and the shell report them. */
enum {
	EXIT_NOT_PREPARED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

int
command_run(int argc, char **argv)
{
	char **program = argv + (argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 1);

	if (!*program)
		return usage_error("run needs a program to run");
	if (!library_set_variables())
		return EXIT_NOT_PREPARED;
	program_warn_if_unserved(*program);
	execvp(*program, program);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE, "cannot run %s", *program);
}
