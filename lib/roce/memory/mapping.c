/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define HUGE_PAGE (2ull << 20)
#define GIANT_PAGE (1ull << 30)

_Thread_local struct crag_mapping *crag_mapping_current;

/* Of the process: every device's control thread adds to them. */
static _Atomic unsigned int mappings;
static _Atomic uint64_t mapped_bytes;
static _Atomic uint64_t kept_files;
static int hole_guard = -1;

/*
 * Puts scratch pages under the whole mapping and lets the access run to its end, which spares the
 * fast path a sigsetjmp. `broken` is set first, so no engine takes those pages for the client's.
 */
static void
on_bus_error(int number, siginfo_t *info, void *context)
{
	struct crag_mapping *mapping = crag_mapping_current;
	int saved = errno;

	(void)context;
	if (mapping && (uintptr_t)info->si_addr - (uintptr_t)mapping->base < mapping->size) {
		mapping->broken = true;
		if (mmap(mapping->base, mapping->size, PROT_READ | PROT_WRITE,
			 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			 0) != MAP_FAILED) {
			errno = saved;
			return;
		}
	}
	signal(number, SIG_DFL);
	raise(number);
}

void
crag_mapping_discard(const struct crag_mapping *mapping)
{
	madvise(mapping->base, mapping->size, MADV_DONTNEED);
}

/* A page that an engine touched first would be charged to the daemon, so a hole raises SIGBUS. */
static void
prepare_process(void)
{
	struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_SIGBUS};
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
		  NULL);
	if (fd >= 0 && ioctl(fd, UFFDIO_API, &api))
		close(fd);
	else
		hole_guard = fd;
}

static bool
guard(uint8_t *base, uint64_t size)
{
	struct uffdio_register range = {{(uintptr_t)base, size}, UFFDIO_REGISTER_MODE_MISSING, 0};

	madvise(base, size, MADV_DONTDUMP);
	return hole_guard < 0 || !ioctl(hole_guard, UFFDIO_REGISTER, &range);
}

void
crag_mappings_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, prepare_process);
}

/* Returns the size of the file's pages; or 0 unless it is in memory and has that range. */
static uint64_t
page_size_of(int fd, uint64_t offset, uint64_t length)
{
	struct statfs fs;
	struct stat file;

	/* Only files in memory know seals. Asking any other for its status might never return. */
	if (fcntl(fd, F_GET_SEALS) < 0 || fstatfs(fd, &fs) || fstat(fd, &file) ||
	    (fs.f_type != TMPFS_MAGIC && fs.f_type != HUGETLBFS_MAGIC))
		return 0;

	uint64_t page = fs.f_type == HUGETLBFS_MAGIC ? fs.f_bsize : getpagesize();
	uint64_t end = ((uint64_t)file.st_size + page - 1) & -page;

	return length && offset <= end && length <= end - offset ? page : 0;
}

/* A quarter of the daemon's descriptors is left for other uses. */
static bool
has_room(uint64_t size)
{
	struct rlimit files = {0};

	getrlimit(RLIMIT_NOFILE, &files);
	return kept_files < files.rlim_cur / 4 * 3 && mappings < CRAG_MAX_MAPPINGS &&
	       size <= CRAG_MAX_MAPPED_BYTES && mapped_bytes <= CRAG_MAX_MAPPED_BYTES - size;
}

static bool
adopt(struct crag_mapping *mapping, uint8_t *base, uint64_t size)
{
	if (base == MAP_FAILED)
		return false;
	mappings++;
	mapped_bytes += size;
	*mapping = (struct crag_mapping){.base = base, .size = size, .count = 1};
	return true;
}

static uint8_t *
map_file(uint8_t *at, int flags, int fd, uint64_t offset, uint64_t size, bool writable)
{
	return mmap(at, size, PROT_READ | (writable ? PROT_WRITE : 0),
		    MAP_SHARED | MAP_NORESERVE | flags, fd, (off_t)offset);
}

static bool
keep_file(struct crag_mapping *mapping, struct crag_piece piece)
{
	struct crag_piece *pieces =
		reallocarray(mapping->pieces, mapping->piece_count + 1, sizeof(piece));

	if (!pieces)
		return false;
	mapping->pieces = pieces;
	if ((piece.fd = fcntl(piece.fd, F_DUPFD_CLOEXEC, 1)) < 0)
		return false;
	pieces[mapping->piece_count++] = piece;
	kept_files++;
	return true;
}

uint8_t *
crag_mapping_open(struct crag_mapping *mapping, int fd, uint64_t offset, uint64_t length,
		  bool writable)
{
	uint64_t page = page_size_of(fd, offset, length);

	if (!page)
		return NULL;

	uint64_t lead = offset % page;
	uint64_t size = (lead + length + page - 1) & -page;

	if (!has_room(size) ||
	    !adopt(mapping, map_file(NULL, 0, fd, offset - lead, size, writable), size))
		return NULL;
	if (guard(mapping->base, size) &&
	    keep_file(mapping, (struct crag_piece){0, size, offset - lead, fd, writable}))
		return mapping->base + lead;
	crag_mapping_close(mapping);
	return NULL;
}

uint8_t *
crag_mapping_reserve(struct crag_mapping *mapping, uint64_t addr, uint64_t length)
{
	/* Each piece must be aligned as it is in the client. */
	uint64_t align = length < GIANT_PAGE ? HUGE_PAGE : GIANT_PAGE, size = length + align;

	if (size < length || (addr | length) % getpagesize() || !has_room(size) ||
	    !adopt(mapping, mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size))
		return NULL;
	/* The pieces part what was set aside. */
	mapping->count++;
	mappings++;
	return mapping->base + ((addr - (uintptr_t)mapping->base) & (align - 1));
}

bool
crag_mapping_add_piece(struct crag_mapping *mapping, uint8_t *at, int fd, uint64_t offset,
		       uint64_t length, bool writable)
{
	uint64_t page = page_size_of(fd, offset, length), rest = mapping->base + mapping->size - at;

	if (!page || ((uintptr_t)at | offset | length) % page || !has_room(0) || munmap(at, length))
		return false;
	mapping->count++;
	mappings++;
	/*
	 * A MAP_FIXED that fails may leave a hole or not, and another thread may be given a hole.
	 */
	if (map_file(at, MAP_FIXED_NOREPLACE, fd, offset, length, writable) == at)
		return guard(at, length) &&
		       keep_file(mapping, (struct crag_piece){at - mapping->base, length, offset,
							      fd, writable});
	munmap(at + length, rest - length);
	mapping->size -= rest;
	mapped_bytes -= rest;
	return false;
}

void
crag_mapping_close(struct crag_mapping *mapping)
{
	if (!mapping->base)
		return;
	munmap(mapping->base, mapping->size);
	mappings -= mapping->count;
	mapped_bytes -= mapping->size;
	mapping->base = NULL;
	kept_files -= mapping->piece_count;
	while (mapping->piece_count)
		close(mapping->pieces[--mapping->piece_count].fd);
	free(mapping->pieces);
	mapping->pieces = NULL;
}

static CRAG_LAYOUT(crag_piece, CRAG_FILE(crag_piece, fd));
CRAG_LAYOUT(crag_mapping, CRAG_LINK(crag_mapping, base), CRAG_LINK(crag_mapping, pieces));

/* Its huge pages must be aligned as they were. */
static uint8_t *
reserve_like(const struct crag_mapping *old)
{
	uint64_t align = old->size < GIANT_PAGE ? HUGE_PAGE : GIANT_PAGE;
	uint8_t *area =
		mmap(NULL, old->size + align, old->broken ? PROT_READ | PROT_WRITE : PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	uint64_t lead = ((uintptr_t)old->base - (uintptr_t)area) & (align - 1);

	if (area == MAP_FAILED)
		return area;
	munmap(area, lead);
	munmap(area + lead + old->size, align - lead);
	return area + lead;
}

static uint8_t *
map_again(const struct crag_mapping *old, const struct crag_piece *pieces)
{
	bool is_whole = !old->broken && old->count == 1;
	uint8_t *base = is_whole ? NULL : reserve_like(old);

	for (uint32_t i = 0; base != MAP_FAILED && !old->broken && i < old->piece_count; i++) {
		const struct crag_piece *piece = &pieces[i];
		uint8_t *at = map_file(base ? base + piece->at : NULL, base ? MAP_FIXED : 0,
				       piece->fd, piece->offset, piece->size, piece->writable);

		base = at == MAP_FAILED || !guard(at, piece->size) ? MAP_FAILED : base ?: at;
	}
	return base;
}

void
crag_mapping_carry(struct crag_image *image, struct crag_mapping *mapping, int owner)
{
	const struct crag_piece *pieces = CRAG_CARRY_ARRAY(
		image, crag_piece, mapping->pieces, mapping->piece_count, mapping->piece_count);
	uint8_t *base = mapping->base;

	if (!base)
		return;
	if (crag_image_loads(image)) {
		if ((base = map_again(mapping, pieces)) == MAP_FAILED)
			crag_image_refuse(image, "it cannot map a region of process %d (%s): %s",
					  owner, strerror(errno),
					  errno == EPERM ? "end that process, which has sealed the "
							   "region's file against writing"
							 : "free some memory");
		mappings += mapping->count;
		mapped_bytes += mapping->size;
		kept_files += mapping->piece_count;
	}
	crag_carry_address(image, base, mapping->size);
}
