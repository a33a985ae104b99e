/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/loader/static_tls.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/loader/restart.h"

#define VARIABLE "GLIBC_TUNABLES"
#define SPENT_VARIABLE "CRAG_RESTARTED"
#define TUNABLE "glibc.rtld.optional_static_tls="
/* glibc reads every such variable in turn, and ignores a tunable that it does not know. */
#define OURS VARIABLE "=crag.tls="
#define DEFAULT_ROOM 512
/* Of glibc's reserve of about 1,900 bytes. The rest stays for dlopen. */
#define BORROWED 768
/* So that the libraries that follow seldom need another restart. */
#define SLACK 1024

static_assert(sizeof(VARIABLE) == sizeof(SPENT_VARIABLE), "it is renamed in place");

static char *
our_variable(void)
{
	char *found = NULL;

	for (char **variable = environ; *variable; variable++)
		if (!strncmp(*variable, OURS, strlen(OURS)))
			found = *variable;
	return found;
}

static size_t
users_room(void)
{
	const char *tunables = getenv(VARIABLE);
	const char *room = tunables ? strstr(tunables, TUNABLE) : NULL;

	return room ? strtoul(room + strlen(TUNABLE), NULL, 0) : DEFAULT_ROOM;
}

void
static_tls_add(struct link_map *object)
{
	static size_t needed;
	const ElfW(Phdr) * headers;
	char *ours = our_variable(), variable[128];

	for (int i = dlinfo(object, RTLD_DI_PHDR, &headers) - 1; i >= 0; i--)
		if (headers[i].p_type == PT_TLS)
			needed += headers[i].p_memsz + headers[i].p_align;
	if (needed <= (ours ? strtoul(ours + strlen(OURS), NULL, 10) : BORROWED))
		return;
	static_tls_settle();
	snprintf(variable, sizeof(variable), OURS "%zu:" TUNABLE "%zu", needed + SLACK,
		 needed + SLACK + users_room());
	restart_with(environ, variable);
}

/* Not unsetenv: some runtimes walk the environment to find the auxiliary vector behind it. */
void
static_tls_settle(void)
{
	char *ours = our_variable();

	if (ours)
		memcpy(ours, SPENT_VARIABLE, sizeof(SPENT_VARIABLE) - 1);
}
