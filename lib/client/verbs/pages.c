/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/verbs/pages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/base/log.h"

#define WRITE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

int
vb_pages_populate(uint64_t addr, uint64_t length, bool write)
{
	uint64_t lead = addr % sysconf(_SC_PAGESIZE);

	if (!TEMP_FAILURE_RETRY(madvise((void *)(uintptr_t)(addr - lead), length + lead,
					write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ)))
		return 0;
	if (errno == EFAULT || errno == EHWPOISON)
		return -EFAULT;
	/* Kernels before 5.14 lack the advice; the first access faults the pages in. */
	return errno == ENOMEM ? -ENOMEM : 0;
}

int
vb_pages_refuse(const struct crag_mr_request *request, int err, const char *why)
{
	return vb_refuse(err, "cannot register %" PRIu64 " bytes at %#" PRIx64 ": %s",
			 request->length, request->addr, why);
}

int
vb_pages_examine(const struct crag_mr_request *request, struct vb_pages *pages)
{
	struct vb_vmas *vmas = &pages->vmas;
	/* /proc/self/maps is empty once the main thread has exited. */
	int err = vb_maps_list("/proc/thread-self/maps", request->addr, request->length, vmas);
	bool readable = true;

	if (err)
		return vb_pages_refuse(request, err,
				       err == -EFAULT ? "part of the range is not mapped"
						      : "/proc/thread-self/maps cannot be read");
	pages->writable = pages->shared = true;
	for (size_t i = 0; i < vmas->count; i++) {
		readable &= vmas->list[i].readable;
		pages->writable &= vmas->list[i].writable;
		pages->shared &= vmas->list[i].shared;
	}
	if (readable && (pages->writable || !(request->access & WRITE_ACCESS)))
		return 0;
	free(vmas->list);
	return vb_pages_refuse(
		request, -EFAULT,
		readable ? "the memory is read-only, so leave out write and atomic access"
			 : "part of the range is not readable");
}

/*
 * Pinning would fault the pages in too, but under a lock for which the user's other programs might
 * then wait. It makes private pages the program's own, whatever the access.
 */
int
vb_pages_prepare(const struct crag_mr_request *request, const struct vb_pages *pages)
{
	bool write = request->access & WRITE_ACCESS || (pages->writable && !pages->shared);
	int err = vb_pages_populate(request->addr, request->length, write);

	return err ? vb_pages_refuse(request, err,
				     "memory has run out, or the mapped file is too short or "
				     "cannot be read")
		   : 0;
}
