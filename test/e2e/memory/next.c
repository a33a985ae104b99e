/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * next-program: what a client execs. It fills its memory at LANDING and stops itself. Once
 * continued, it fails if that memory has changed.
 */
#include <err.h>
#include <signal.h>

#include "memory/pages.h"

int
main(void)
{
	void *bytes = mmap(LANDING, BUFFER_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (bytes == MAP_FAILED)
		err(1, "cannot map its memory");
	pattern_fill(bytes, BUFFER_SIZE, NEW, 0);
	raise(SIGSTOP);
	if (pattern_mismatch(bytes, BUFFER_SIZE, NEW, 0) != BUFFER_SIZE)
		errx(1, "a WRITE has landed in the next program");
	return 0;
}
