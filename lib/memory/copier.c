/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/copier.h"

#include <errno.h>
#include <sys/uio.h>

void
crag_copier_add(struct crag_copier *copier, struct crag_space *space, const struct crag_copy *copy)
{
	if (copier->count &&
	    (copier->count == CRAG_COPIER_SIZE || copier->space != space ||
	     (copier->copies[0].kind == CRAG_COPY_LOAD) != (copy->kind == CRAG_COPY_LOAD)))
		crag_copier_run(copier);
	copier->space = space;
	copier->copies[copier->count++] = *copy;
}

/*
 * The kernel copies each local piece by itself, and x86 keeps such copies in order. Elsewhere a
 * last byte needs the barriers that come with a range of its own, and pays for pinning its page
 * again.
 */
#ifdef __x86_64__
#define PIECES_KEEP_ORDER true
#else
#define PIECES_KEEP_ORDER false
#endif

static bool
continues(const struct crag_copy *before, const struct crag_copy *copy)
{
	return before->addr + before->length == copy->addr &&
	       (PIECES_KEEP_ORDER || copy->kind != CRAG_COPY_STORE_LAST);
}

/* Tries the first `*count` copies, or fewer, in one call. Returns the bytes moved, or -errno. */
static ssize_t
transfer(const struct crag_space *space, bool by_pid, const struct crag_copy *copies,
	 unsigned int *count)
{
	struct iovec local[CRAG_COPIER_SIZE], remote[CRAG_COPIER_SIZE];
	bool load = copies[0].kind == CRAG_COPY_LOAD;
	unsigned int n, ranges = 0;
	ssize_t moved;

	for (n = 0; n < *count; n++) {
		const struct crag_copy *copy = &copies[n];

		if (n && continues(copy - 1, copy))
			remote[ranges - 1].iov_len += copy->length;
		else if (by_pid || !n)
			remote[ranges++] =
				(struct iovec){(void *)(uintptr_t)copy->addr, copy->length};
		/* A memory file takes one range a call, though it moves each piece in turn. */
		else if (copy[-1].addr + copy[-1].length != copy->addr)
			break;
		local[n] = (struct iovec){copy->local, copy->length};
	}
	*count = n;
	if (by_pid)
		moved = (load ? process_vm_readv : process_vm_writev)(space->pid, local, n, remote,
								      ranges, 0);
	else
		moved = (load ? preadv : pwritev)(space->mem, local, (int)n, (off_t)copies[0].addr);
	return moved < 0 ? -errno : moved;
}

/* Removes the copies that a fault has made void, and returns how many are left. */
static unsigned int
weed(struct crag_copy *copies, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++)
		if (!crag_fault_covers(copies[i].blame.fault, copies[i].blame.psn))
			copies[kept++] = copies[i];
	return kept;
}

void
crag_copier_run(struct crag_copier *copier)
{
	struct crag_space *space = copier->space;
	struct crag_copy *next = copier->copies;
	unsigned int left = weed(next, copier->count);

	copier->count = 0;
	while (left) {
		bool by_pid = atomic_load_explicit(&space->by_pid, memory_order_relaxed);
		unsigned int tried = left, done = 0;
		ssize_t moved = transfer(space, by_pid, next, &tried);

		/* Ptrace rules, or a main thread that has exited. */
		if (by_pid && (moved == -EPERM || moved == -ESRCH || moved == -ENOSYS)) {
			space->by_pid = false;
			continue;
		}
		while (done < tried && moved >= (ssize_t)next[done].length)
			moved -= next[done++].length;
		next += done;
		left -= done;
		if (done < tried) {
			crag_fault_raise(next->blame.fault, next->blame.psn, next->blame.cause);
			left = weed(next, left);
		}
	}
}
