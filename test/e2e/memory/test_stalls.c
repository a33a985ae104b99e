/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A page that does not come holds up only its owner. The test is root, and its helpers are two
 * other users. VERBS_FUSE names the script of a file system that answers no read.
 */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory/pages.h"

#define FUSE_FOLDER "/mnt"
#define FUSE_CONNECTIONS "/sys/fs/fuse/connections"
/* Both leave room for an emulated CPU. */
#define BYSTANDER_SECONDS 40
#define PAUSE_US 10000

/* Why the page does not come. */
struct obstacle {
	uint8_t *(*map_page)(void); /* in the owner, while it is root */
	bool (*is_waited_for)(void);
	void (*remove)(void);
	bool page_comes; /* after `remove` */
};

static const struct obstacle *obstacle;
static unsigned rights;
static enum ibv_wr_opcode opcode;

static struct {
	atomic_bool mapped, faulted, released, registered, finished;
	atomic_uint other_writes; /* of the owner, on another QP */
} * shared;

static void
wait_for_ever(struct ibv_qp_attr *of_a, struct ibv_qp_attr *of_b)
{
	of_a->timeout = of_b->timeout = 0;
}

static void *
keep_writing(void *looped)
{
	struct end *end = looped;

	for (;; shared->other_writes++) {
		post(end, work_between(end, end, IBV_WR_RDMA_WRITE, LONG_MESSAGE));
		expect_send(end, IBV_WC_SUCCESS);
		usleep(PAUSE_US);
	}
	return NULL;
}

/* The page is the target of a WRITE or a READ, or the source of a SEND. */
static enum ibv_wc_status
use_page(uint8_t *page)
{
	struct end *end = opcode == IBV_WR_SEND ? &a : &b;
	struct ibv_wc wc;

	receive(&b, PAGE);
	end->bytes = page;
	end->mr = ibv_reg_mr(host.pd, page, PAGE, rights);
	if (!end->mr)
		return IBV_WC_GENERAL_ERR;
	shared->registered = true;
	post(&a, work(opcode, PAGE));
	while (!ibv_poll_cq(a.send_cq, 1, &wc))
		usleep(PAUSE_US);
	return wc.status;
}

static void
be_the_owner(void)
{
	uint8_t *page = obstacle->map_page();
	static struct end looped;
	pthread_t thread;

	become(ALICE);
	OPEN(&looped, .qp_type = IBV_QPT_RC);
	adopt(&looped, memfd_pages(NULL, BUFFER_SIZE), ACCESS_ALL);
	ends_connect(&looped, &looped);
	pair_open_with(wait_for_ever);
	succeeds(pthread_create(&thread, NULL, keep_writing, &looped));
	keep_mapping();

	enum ibv_wc_status status = use_page(page);

	shared->finished = true;
	require(shared->released, "it ended with \"%s\" and never waited",
		ibv_wc_status_str(status));
	require_eq(status == IBV_WC_SUCCESS, obstacle->page_comes);
	if (obstacle->page_comes)
		expect_bytes(opcode == IBV_WR_RDMA_READ ? a.bytes : b.bytes, PAGE,
			     opcode == IBV_WR_RDMA_WRITE ? a.pattern : OLD, 0);
}

static void
be_a_bystander(void)
{
	become(BOB);
	pair_open(IBV_QPT_RC);
	expect_reachable();
	expect_working(&a, &b);
	b.mr = register_again(&b, host.pd, ON_DEMAND);
	expect_reachable();
	require(regions_that_are("relayed"), "crag status does not show the on-demand region");
	succeeds(ibv_close_device(host.context));
}

static void
expect_bystander_served(void)
{
	pid_t bystander = helper_start(be_a_bystander);
	double limit = seconds_now() + BYSTANDER_SECONDS;
	int status;

	for (; waitpid(bystander, &status, WNOHANG) != bystander; usleep(PAUSE_US))
		require(seconds_now() < limit, "another user is held up");
	succeeds(status);
}

static pid_t
start_stuck_owner(const struct obstacle *which, unsigned access, enum ibv_wr_opcode operation)
{
	obstacle = which;
	rights = access;
	opcode = operation;
	shared = shared_pages(sizeof(*shared));

	pid_t owner = helper_start(be_the_owner);

	eventually(obstacle->is_waited_for() || shared->finished);
	return owner;
}

static void
expect_only_the_owner_waits(pid_t owner)
{
	unsigned writes = shared->other_writes;

	expect_bystander_served();
	eventually(shared->other_writes > writes + 1);
	require(obstacle->is_waited_for() && !shared->finished, "the owner is not stuck");
	shared->released = true;
	obstacle->remove();
	/* Older kernels repeat MADV_POPULATE_READ and _WRITE for ever if a file cannot be read. */
	if (!shared->registered && !obstacle->page_comes && !kernel_is_at_least(6, 9))
		return;
	eventually(shared->finished);
	helper_join(owner);
}

TestSuite(userfaultfd);

static void *
serve_when_released(void *fd)
{
	static _Alignas(PAGE) uint8_t content[PAGE];
	struct uffd_msg fault;

	require_eq(read((int)(intptr_t)fd, &fault, sizeof(fault)), sizeof(fault));
	shared->faulted = true;
	while (!shared->released)
		usleep(PAUSE_US);
	pattern_fill(content, PAGE, OLD, 0);

	struct uffdio_copy copy = {
		.dst = fault.arg.pagefault.address & -PAGE, .src = (uintptr_t)content, .len = PAGE};

	succeeds(ioctl((int)(intptr_t)fd, UFFDIO_COPY, &copy));
	return NULL;
}

static uint8_t *
map_missing_page(void)
{
	uint8_t *page = private_pages(NULL, PAGE);
	intptr_t fd = handle_faults(page, PAGE, 0);
	pthread_t thread;

	succeeds(pthread_create(&thread, NULL, serve_when_released, (void *)fd));
	return page;
}

static bool
has_faulted(void)
{
	return shared->faulted;
}

static const struct obstacle missing_page = {map_missing_page, has_faulted, be_patient, true};

Test(userfaultfd, under_a_write)
{
	expect_only_the_owner_waits(start_stuck_owner(&missing_page, ON_DEMAND, IBV_WR_RDMA_WRITE));
}

Test(userfaultfd, under_a_read)
{
	expect_only_the_owner_waits(start_stuck_owner(&missing_page, ON_DEMAND, IBV_WR_RDMA_READ));
}

Test(userfaultfd, under_a_send)
{
	expect_only_the_owner_waits(start_stuck_owner(&missing_page, ON_DEMAND, IBV_WR_SEND));
}

Test(userfaultfd, under_a_registration)
{
	pid_t owner = start_stuck_owner(&missing_page, IBV_ACCESS_LOCAL_WRITE, IBV_WR_SEND);

	require(!can_pin() || !shared->registered, "the page was registered before it came");
	expect_only_the_owner_waits(owner);
}

Test(userfaultfd, whose_owner_is_killed)
{
	pid_t owner = start_stuck_owner(&missing_page, ON_DEMAND, IBV_WR_RDMA_WRITE);

	succeeds(kill(owner, SIGKILL));
	eventually(waitpid(owner, NULL, WNOHANG) == owner);
	expect_bystander_served();
}

static pid_t server;
static int server_output[2];
static char waiting_file[64];

static void
serve_files(void)
{
	require_eq(dup2(server_output[1], STDOUT_FILENO), STDOUT_FILENO);
	succeeds(execl("/usr/bin/python3", "/usr/bin/python3", "-BS", made(getenv("VERBS_FUSE")),
		       FUSE_FOLDER, "0", NULL));
}

static void
mount_files(void)
{
	struct stat folder;
	char mounted;

	succeeds(unshare(CLONE_NEWNS));
	succeeds(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	require(!mount("none", FUSE_CONNECTIONS, "fusectl", 0, NULL) || errno == EBUSY,
		"cannot mount fusectl: errno %d", errno);
	succeeds(pipe(server_output));
	server = helper_start(serve_files);
	close(server_output[1]);
	require_eq(read(server_output[0], &mounted, 1), 1);
	succeeds(stat(FUSE_FOLDER, &folder));
	snprintf(waiting_file, sizeof(waiting_file), FUSE_CONNECTIONS "/%u/waiting",
		 minor(folder.st_dev));
}

TestSuite(fuse, .init = mount_files);

static uint8_t *
map_file_page(void)
{
	int flags = rights & IBV_ACCESS_LOCAL_WRITE ? MAP_SHARED : MAP_PRIVATE;
	uint8_t *page = map_pages(NULL, PAGE, flags, open(FUSE_FOLDER "/file", O_RDWR));

	shared->mapped = true;
	return page;
}

/* Once the file is mapped, a read is the only request that goes unanswered. */
static bool
has_unanswered_request(void)
{
	if (!shared->mapped)
		return false;

	FILE *waiting = made(fopen(waiting_file, "r"));
	bool any = fgetc(waiting) != '0';

	fclose(waiting);
	return any;
}

static void
end_server(void)
{
	succeeds(kill(server, SIGKILL));
}

static const struct obstacle file_page = {map_file_page, has_unanswered_request, end_server, false};

/* Unless it is on demand, a region may wait for the page when it is registered. */
Test(fuse, under_a_shared_region)
{
	expect_only_the_owner_waits(start_stuck_owner(&file_page, ACCESS_ALL, IBV_WR_RDMA_WRITE));
}

Test(fuse, under_a_read)
{
	expect_only_the_owner_waits(start_stuck_owner(&file_page, ON_DEMAND, IBV_WR_RDMA_READ));
}

Test(fuse, under_a_private_region)
{
	expect_only_the_owner_waits(start_stuck_owner(&file_page, 0, IBV_WR_SEND));
}

Test(fuse, under_a_write)
{
	expect_only_the_owner_waits(start_stuck_owner(&file_page, ON_DEMAND, IBV_WR_RDMA_WRITE));
}
