/* SPDX-License-Identifier: BSD-3-Clause */
/* A region whose memory the program gives up. Its keys never reach what comes to that address. */
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <unistd.h>

#include "memory/pages.h"

SUITE(replaced);

enum fate {
	KEEPS_ITS_PAGES,
	FAILS,
	KEEPS_OR_FAILS
};

static enum fate
fate_of_private_memory(void)
{
	return can_pin() ? KEEPS_ITS_PAGES : FAILS;
}

/* Makes a new pair, since a failure ends one, and lends `b` the region. */
static void
pair_on(struct ibv_mr *mr)
{
	pair_open(IBV_QPT_RC);
	b.bytes = mr->addr;
	b.mr = mr;
}

static struct ibv_mr *
register_old(uint8_t *bytes)
{
	pattern_fill(bytes, BUFFER_SIZE, OLD, 0);
	return made(ibv_reg_mr(host.pd, bytes, BUFFER_SIZE, ACCESS_ALL));
}

static bool
succeeded(enum ibv_wc_status status, enum fate fate)
{
	require(fate == KEEPS_OR_FAILS || (status == IBV_WC_SUCCESS) == (fate == KEEPS_ITS_PAGES),
		"a request completed with \"%s\"", ibv_wc_status_str(status));
	return status == IBV_WC_SUCCESS;
}

/* What came into `a`'s buffer is the region's own bytes, or nothing. */
static void
expect_fetched(enum ibv_wc_status status, enum fate fate, uint32_t length)
{
	require(pattern_mismatch(a.bytes, length, NEW, 0) < sizeof(uint64_t),
		"the old key has read the new memory");
	if (succeeded(status, fate))
		expect_bytes(a.bytes, length, OLD, 0);
}

static void
expect_stored(enum ibv_wc_status status, enum fate fate)
{
	let_device_run();
	require(pattern_mismatch(b.bytes, BUFFER_SIZE, NEW, 0) == BUFFER_SIZE,
		"the old key has written to the new memory");
	succeeded(status, fate);
}

static void
expect_unreadable(struct ibv_mr *mr, enum fate fate)
{
	pattern_fill(mr->addr, BUFFER_SIZE, NEW, 0);
	pair_on(mr);
	expect_fetched(attempt(work(IBV_WR_RDMA_READ, BUFFER_SIZE)), fate, BUFFER_SIZE);
	pair_on(mr);
	expect_fetched(attempt(work(IBV_WR_RDMA_READ, 8)), fate, 8);
	pair_on(mr);
	post(&b, work_between(&b, &a, IBV_WR_RDMA_WRITE, BUFFER_SIZE));
	expect_fetched(next_completion(b.send_cq).status, fate, BUFFER_SIZE);
}

static void
expect_out_of_reach(struct ibv_mr *mr, enum fate fate)
{
	expect_unreadable(mr, fate);
	pair_on(mr);
	expect_stored(attempt(work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8)), fate);
	pair_on(mr);
	expect_stored(attempt(work(IBV_WR_RDMA_WRITE, 8)), fate);
	pair_on(mr);
	expect_stored(attempt(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE)), fate);
	if (fate == KEEPS_ITS_PAGES) {
		pattern_fill(a.bytes, BUFFER_SIZE, NEW, 0);
		perform(work(IBV_WR_RDMA_READ, BUFFER_SIZE), IBV_WC_SUCCESS);
		expect_untouched(&a);
	}
	succeeds(ibv_dereg_mr(mr));
}

/* A private mapping of a file is pinned or relayed, as the device likes. */
static void
replace_private_file(void (*replace)(uint8_t *bytes), bool writable)
{
	struct memory memory;

	in_case("a %s private file", writable ? "writable" : "read-only");
	succeeds(memory_open(&memory, MEMORY_PRIVATE_FILE, BUFFER_SIZE));
	pattern_fill(memory.bytes, BUFFER_SIZE, OLD, 0);
	if (!writable)
		succeeds(mprotect(memory.bytes, BUFFER_SIZE, PROT_READ));

	struct ibv_mr *mr = ibv_reg_mr(host.pd, memory.bytes, BUFFER_SIZE,
				       writable ? ACCESS_ALL : IBV_ACCESS_REMOTE_READ);

	/* Until then userfaultfd could not watch a file. */
	if (!mr && errno == EPERM && !kernel_is_at_least(6, 7) && !(writable && can_pin()))
		return;
	made(mr);
	replace(memory.bytes);
	(writable ? expect_out_of_reach : expect_unreadable)(mr, KEEPS_OR_FAILS);
}

static void
replace_each_kind(void (*replace)(uint8_t *bytes))
{
	const enum memory_kind shared[] = {MEMORY_MEMFD, MEMORY_MEMFD_CLOSED, MEMORY_SYSV,
					   MEMORY_SHARED_ANONYMOUS, MEMORY_SHARED_FILE};
	struct ibv_mr *mr = register_old(private_pages(NULL, BUFFER_SIZE));

	in_case("private memory");
	replace(mr->addr);
	expect_out_of_reach(mr, fate_of_private_memory());

	uint8_t *constant = private_pages(NULL, BUFFER_SIZE);

	in_case("read-only memory");
	pattern_fill(constant, BUFFER_SIZE, OLD, 0);
	succeeds(mprotect(constant, BUFFER_SIZE, PROT_READ));
	mr = made(ibv_reg_mr(host.pd, constant, BUFFER_SIZE, IBV_ACCESS_REMOTE_READ));
	replace(constant);
	expect_unreadable(mr, KEEPS_OR_FAILS);

	for (size_t i = 0; i < COUNT(shared); i++) {
		struct memory memory;

		in_case("%s", memory_names[shared[i]]);
		succeeds(memory_open(&memory, shared[i], BUFFER_SIZE));
		mr = register_old(memory.bytes);
		replace(memory.bytes);
		expect_out_of_reach(mr, KEEPS_ITS_PAGES);
	}
	replace_private_file(replace, true);
	replace_private_file(replace, false);
}

static void
map_over(uint8_t *bytes)
{
	private_pages(bytes, BUFFER_SIZE);
}

static void
unmap_and_map(uint8_t *bytes)
{
	succeeds(munmap(bytes, BUFFER_SIZE));
	map_over(bytes);
}

static void
unmap_and_map_a_file(uint8_t *bytes)
{
	FILE *file = made(tmpfile());

	succeeds(ftruncate(fileno(file), BUFFER_SIZE));
	succeeds(munmap(bytes, BUFFER_SIZE));
	map_pages(bytes, BUFFER_SIZE, MAP_SHARED, fileno(file));
}

static void
move(void *from, void *to, int flags)
{
	require_eq(
		mremap(from, BUFFER_SIZE, BUFFER_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to),
		to);
}

static void
move_away_and_map(uint8_t *bytes)
{
	move(bytes, private_pages(NULL, BUFFER_SIZE), 0);
	map_over(bytes);
}

static void
move_another_over(uint8_t *bytes)
{
	move(private_pages(NULL, BUFFER_SIZE), bytes, 0);
}

static void
attach_a_segment_over(uint8_t *bytes)
{
	int id = shmget(IPC_PRIVATE, BUFFER_SIZE, IPC_CREAT | 0600);
	void *attached = shmat(id, bytes, SHM_REMAP);

	succeeds(shmctl(id, IPC_RMID, NULL));
	require_eq(attached, bytes);
}

Test(replaced, by_munmap)
{
	replace_each_kind(unmap_and_map);
}

Test(replaced, by_a_fixed_mapping)
{
	replace_each_kind(map_over);
}

Test(replaced, by_a_file)
{
	replace_each_kind(unmap_and_map_a_file);
}

Test(replaced, by_mremap_of_the_region)
{
	replace_each_kind(move_away_and_map);
}

Test(replaced, by_mremap_of_other_memory)
{
	replace_each_kind(move_another_over);
}

Test(replaced, by_shmdt)
{
	struct memory segment;

	succeeds(memory_open(&segment, MEMORY_SYSV, BUFFER_SIZE));

	struct ibv_mr *mr = register_old(segment.bytes);

	memory_close(&segment);
	map_over(mr->addr);
	expect_out_of_reach(mr, KEEPS_ITS_PAGES);
}

Test(replaced, by_mremap_that_leaves_the_mapping)
{
	struct ibv_mr *mr = register_old(private_pages(NULL, BUFFER_SIZE));

	move(mr->addr, private_pages(NULL, BUFFER_SIZE), MREMAP_DONTUNMAP);
	expect_out_of_reach(mr, fate_of_private_memory());
}

Test(replaced, by_madv_dontneed)
{
	struct ibv_mr *mr = register_old(private_pages(NULL, BUFFER_SIZE));

	succeeds(madvise(mr->addr, BUFFER_SIZE, MADV_DONTNEED));
	expect_out_of_reach(mr, fate_of_private_memory());
}

Test(replaced, by_free)
{
	const size_t large = 4 << 20;

	require_eq(mallopt(M_MMAP_THRESHOLD, 1 << 20), 1);

	uint8_t *block = made(malloc(large));
	struct ibv_mr *mr = register_old(block);

	free(block);
	require_eq(malloc(large), mr->addr);
	expect_out_of_reach(mr, fate_of_private_memory());
}

Test(replaced, by_brk)
{
	/* With this much in hand, malloc leaves the break alone. */
	require(mallopt(M_TOP_PAD, 16 << 20) && mallopt(M_MMAP_MAX, 0), "mallopt");
	made(malloc(1 << 20));
	sbrk((intptr_t)(-(uintptr_t)sbrk(0) % PAGE));

	struct ibv_mr *mr = register_old(sbrk(BUFFER_SIZE));

	require_eq(sbrk(-BUFFER_SIZE), (uint8_t *)mr->addr + BUFFER_SIZE);
	require_eq(sbrk(BUFFER_SIZE), mr->addr);
	expect_out_of_reach(mr, fate_of_private_memory());
}

/* glibc drops all but the top of a finished thread's stack, and gives it to the next thread. */
static void *
use_the_stack(void *earlier)
{
	uint8_t frame[4 * BUFFER_SIZE];
	struct ibv_mr *mr = earlier;

	if (!mr)
		return register_old(frame);
	require_eq(mr->addr, frame);
	expect_out_of_reach(mr, fate_of_private_memory());
	return NULL;
}

Test(replaced, by_the_next_threads_stack)
{
	void *mr = NULL;

	for (int i = 0; i < 2; i++) {
		pthread_t thread;

		succeeds(pthread_create(&thread, NULL, use_the_stack, mr));
		succeeds(pthread_join(thread, &mr));
	}
}

Test(replaced, in_part_and_the_rest_still_works)
{
	uint8_t *bytes = private_pages(NULL, 3 * BUFFER_SIZE), *middle = bytes + BUFFER_SIZE;
	struct ibv_mr *mr = made(ibv_reg_mr(host.pd, bytes, 3 * BUFFER_SIZE, ACCESS_ALL));

	unmap_and_map(middle);
	pattern_fill(middle, BUFFER_SIZE, NEW, 0);
	pair_on(mr);
	b.bytes = middle;
	expect_stored(attempt(work_at(IBV_WR_RDMA_WRITE, 200, (uintptr_t)middle - 100, mr->rkey)),
		      fate_of_private_memory());
	pair_on(mr);
	expect_reachable();
	b.bytes = middle + BUFFER_SIZE;
	expect_reachable();
}

Test(replaced, and_registered_again_beside_the_old_region)
{
	struct ibv_mr *old = register_old(private_pages(NULL, BUFFER_SIZE));

	unmap_and_map(old->addr);

	struct ibv_mr *new = register_old(old->addr);

	expect_out_of_reach(old, fate_of_private_memory());
	pair_on(new);
	expect_reachable();
}

Test(replaced, after_an_overlapping_region_has_gone)
{
	struct ibv_mr *mr = register_old(private_pages(NULL, BUFFER_SIZE));

	succeeds(ibv_dereg_mr(register_old(mr->addr)));
	unmap_and_map(mr->addr);
	expect_out_of_reach(mr, fate_of_private_memory());
}

static const uint32_t lengths[] = {16, LONG_MESSAGE};

static void
replace_buffer(struct end *end)
{
	unmap_and_map(end->bytes);
	pattern_fill(end->bytes, BUFFER_SIZE, NEW, 0);
}

Test(replaced, under_a_posted_receive)
{
	for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
		in_case("%u bytes, %s access", lengths[i / 2], i % 2 ? "remote" : "local");
		pair_open(IBV_QPT_RC);
		adopt(&b, private_pages(NULL, BUFFER_SIZE),
		      i % 2 ? ACCESS_ALL : IBV_ACCESS_LOCAL_WRITE);
		receive(&b, BUFFER_SIZE);
		replace_buffer(&b);
		post(&a, work(IBV_WR_SEND, lengths[i / 2]));
		expect_stored(next_completion(b.recv_cq).status, fate_of_private_memory());
	}
}

Test(replaced, under_a_posted_read)
{
	for (size_t i = 0; i < COUNT(lengths); i++) {
		in_case("%u bytes", lengths[i]);
		pair_open(IBV_QPT_RC);
		adopt(&b, private_pages(NULL, BUFFER_SIZE), IBV_ACCESS_LOCAL_WRITE);
		/* The READ waits behind a SEND for which there is no receive yet. */
		post(&b, work_between(&b, &a, IBV_WR_SEND, 0));
		post(&b, work_between(&b, &a, IBV_WR_RDMA_READ, lengths[i]));
		replace_buffer(&b);
		receive(&a, 0);
		expect_send(&b, IBV_WC_SUCCESS);
		expect_stored(next_completion(b.send_cq).status, fate_of_private_memory());
	}
}

Test(replaced, by_pages_that_would_never_come)
{
	pair_open(IBV_QPT_RC);
	adopt(&b, private_pages(NULL, BUFFER_SIZE), ACCESS_ALL);

	int faults = handle_faults(b.bytes, BUFFER_SIZE, geteuid() ? UFFD_USER_MODE_ONLY : 0);

	if (!can_pin()) {
		require_eq(faults, -EBUSY);
		return;
	}
	require(faults >= 0, "UFFDIO_REGISTER: errno %d", -faults);
	succeeds(madvise(b.bytes, BUFFER_SIZE, MADV_DONTNEED));
	perform(work(IBV_WR_RDMA_WRITE, BUFFER_SIZE), IBV_WC_SUCCESS);
}

/* The kernel tells no userfaultfd of this. */
SUITE(replaced_silently);

Test(replaced_silently, by_shmat)
{
	replace_each_kind(attach_a_segment_over);
}
