/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/addfd.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/base/log.h"
#include "client/verbs/thread.h"

#define FLAGS (SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)

struct receiver {
	sem_t filtered;
	int listener; /* or a negative errno */
	int fd;
};

static void *
receive_fd(void *argument)
{
	struct receiver *receiver = argument;
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_dup, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = {sizeof(steps) / sizeof(*steps), steps};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);

	/* A filter that refuses the call itself would outrank this one. */
	int listener = syscall(SYS_dup, -1) < 0 && errno != EBADF
			       ? -1
			       : (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, FLAGS, &filter);

	receiver->listener = listener >= 0					     ? listener
			     : errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno
										     : -ENOSYS;
	sem_post(&receiver->filtered);
	if (listener >= 0)
		receiver->fd = (int)syscall(SYS_dup, -1);
	return NULL;
}

static int
pass_on(struct vb_context *ctx, struct crag_call *call, uint64_t *id, int listener)
{
	struct seccomp_notif notification = {0};

	/* A debugger's stop makes the thread ask again. */
	while (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notification))
		if (errno != EINTR && errno != ENOENT)
			return -ENOSYS;
	*id = notification.id;
	call->request_fds = (struct crag_fds){1, {listener}};

	int err = vb_call(ctx, call);

	if (err)
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){.id = notification.id, .error = err});
	return err;
}

int
vb_addfd_call(struct vb_context *ctx, struct crag_call *call, uint64_t *id)
{
	struct receiver receiver = {.fd = -1};
	pthread_t thread;

	sem_init(&receiver.filtered, 0, 0);

	int err = vb_thread_start(&thread, receive_fd, &receiver);

	if (err)
		return err;
	TEMP_FAILURE_RETRY(sem_wait(&receiver.filtered));
	err = receiver.listener < 0 ? receiver.listener : pass_on(ctx, call, id, receiver.listener);
	if (receiver.listener >= 0)
		close(receiver.listener);
	pthread_join(thread, NULL);
	if (err && receiver.fd >= 0)
		close(receiver.fd);
	return err ?: receiver.fd;
}
