/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * refusing io_uring[,userfaultfd] CMD [ARG]...: runs a program to which those facilities are
 * refused with EPERM, as a container's seccomp profile refuses them.
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* USERFAULTFD_IOC_NEW, by which /dev/userfaultfd does what the system call does. */
#define NEW_USERFAULTFD _IO(0xaa, 0)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define REFUSE_IF(value) SKIP_UNLESS(value, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter io_uring[] = {LOAD(nr), REFUSE_IF(SYS_io_uring_setup),
					REFUSE_IF(SYS_io_uring_enter),
					REFUSE_IF(SYS_io_uring_register), ALLOW};

static struct sock_filter userfaultfd[] = {
	LOAD(nr),      REFUSE_IF(SYS_userfaultfd), SKIP_UNLESS(SYS_ioctl, 3),
	LOAD(args[1]), REFUSE_IF(NEW_USERFAULTFD), ALLOW};

static void
install(struct sock_filter *filter, size_t bytes)
{
	struct sock_fprog program = {bytes / sizeof(*filter), filter};

	if ((geteuid() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		err(1, "cannot install a seccomp filter");
}

int
main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: refusing io_uring[,userfaultfd] CMD [ARG]...");
	for (char *name; (name = strsep(&argv[1], ","));) {
		if (!strcmp(name, "io_uring"))
			install(io_uring, sizeof(io_uring));
		else if (!strcmp(name, "userfaultfd"))
			install(userfaultfd, sizeof(userfaultfd));
		else
			errx(2, "cannot refuse \"%s\": name io_uring or userfaultfd", name);
	}
	execvp(argv[2], argv + 2);
	err(127, "cannot run %s", argv[2]);
}
