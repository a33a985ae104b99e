/* SPDX-License-Identifier: BSD-3-Clause */
/* The socket's file is replaced right after bind has made it, as its folder's writers can. */
#include "daemon/session/private.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/sysfs.h"

#define PRIVATE_MODE 0600

static char folder[] = "/tmp/crag-listener-XXXXXX";
static int (*replace)(const char *from, const char *to);

int real_bind(int fd, const struct sockaddr *address, socklen_t size) __asm__("__real_bind");
int bind_and_replace(int fd, const struct sockaddr *address, socklen_t size) __asm__("__wrap_bind");

int
bind_and_replace(int fd, const struct sockaddr *address, socklen_t size)
{
	int result = real_bind(fd, address, size);

	if (replace)
		cr_assert(!unlink("socket") && !replace("other", "socket"));
	return result;
}

static void
enter_folder(void)
{
	cr_assert(mkdtemp(folder) && !chdir(folder));
	cr_redirect_stderr();
}

static void
remove_folder(void)
{
	crag_remove_tree(folder);
}

TestSuite(listener, .init = enter_folder, .fini = remove_folder);

static int
listen_for_all(void)
{
	static struct crag_sessions sessions;
	static struct crag_device device = {
		.config = {.socket = "socket", .socket_mode = 0666, .socket_group = (gid_t)-1},
		.sessions = &sessions};

	device.loop = epoll_create1(0);

	int err = crag_listener_open(&device);

	crag_source_close(device.loop, &sessions.listener);
	close(device.loop);
	return err;
}

static mode_t
mode_at(const char *path)
{
	struct stat file;

	cr_assert(!stat(path, &file));
	return file.st_mode & ALLPERMS;
}

Test(listener, only_the_daemons_own_file_gets_the_rights)
{
	int (*const ways[])(const char *, const char *) = {symlink, link, rename};
	const mode_t kinds[] = {S_IFREG, S_IFSOCK};

	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		for (size_t k = 0; k < sizeof(kinds) / sizeof(*kinds); k++) {
			replace = ways[i];
			cr_assert(!mknod("other", kinds[k] | PRIVATE_MODE, 0));

			int err = listen_for_all();

			cr_assert_eq(mode_at("socket"), PRIVATE_MODE);
			cr_assert_eq(err, -EEXIST);
			unlink("socket");
			unlink("other");
		}
	}
	replace = NULL;
	cr_assert_eq(listen_for_all(), 0);
	cr_assert_eq(mode_at("socket"), 0666);
}
