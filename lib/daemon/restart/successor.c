/* SPDX-License-Identifier: BSD-3-Clause */
/* The new daemon's side of a restart. It ends at any failure, and leaves the undoing to the old
 * one. */
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "daemon/base/log_queue.h"
#include "daemon/config/eal.h"
#include "daemon/restart/private.h"
#include "roce/image/format.h"

#define ROOM_FOR_FILES 16384
/* Below the size that malloc maps by itself. */
#define HEAP_PIECE (64 << 10)

static struct {
	enum {
		NONE,
		CALLED,
		LIVE,
		PLAIN
	} role; /* NONE again once it has taken over */
	struct channel channel;
	struct greeting greeting;
	int asker;
	int lock;
	struct estate estate;
	const char *nics[CRAG_MAX_DEVICES];
	unsigned int nic_count;
	struct arrived_image state;
	void *heap_top;
	_Atomic unsigned int serving;
} successor;

/* A plain successor answers `crag restart` itself, once the old daemon has gone. */
static void
answer(const struct crag_reload_outcome *outcome)
{
	if (write(successor.asker, outcome, sizeof(*outcome)) < 0 && errno != EPIPE)
		crag_log("cannot answer `crag restart` (%s)", strerror(errno));
	close(successor.asker);
}

void
crag_successor_fail(void)
{
	struct crag_reload_outcome outcome = {.refused = true};
	const char *why = crag_log_latest();

	if (successor.role == PLAIN) {
		snprintf(outcome.summary, sizeof(outcome.summary),
			 "the old daemon has ended, and the new one did not start: %.400s", why);
		answer(&outcome);
		successor.role = NONE;
	} else if (successor.role) {
		crag_log_queue_drain();
		crag_channel_send(&successor.channel, FAILED, why, strlen(why), NULL);
		_exit(EXIT_FAILURE);
	}
}

static void
refuse(const char *why)
{
	crag_log("%s", why);
	crag_successor_fail();
	exit(EXIT_FAILURE);
}

static void
check(int err)
{
	char why[CRAG_WHY_MAX];

	if (!err)
		return;
	snprintf(why, sizeof(why), "cannot get the old daemon's state (%s): %s", strerror(-err),
		 err == -EPERM || err == -ENOSYS
			 ? "let cragd call pidfd_getfd, and set kernel.yama.ptrace_scope to 1 or 0"
		 : err == -EPIPE ? "it has ended, or has given up waiting"
				 : "free some memory, or raise the limit of open files");
	refuse(why);
}

static void
tell(enum message type)
{
	check(crag_channel_send(&successor.channel, type, NULL, 0, NULL));
}

void
crag_successor_begin(void)
{
	const char *number = getenv(CHANNEL_VARIABLE);
	struct crag_msg msg;

	if (!number)
		return;
	successor.role = CALLED;
	successor.channel =
		(struct channel){.sock = (int)strtol(number, NULL, 10), .deadline = NEVER};
	unsetenv(CHANNEL_VARIABLE);
	fcntl(successor.channel.sock, F_SETFD, FD_CLOEXEC);
	check(crag_channel_expect(&successor.channel, GREETING, &msg)
		      ?: msg.fds.count < GREETING_LOCK ? -EMFILE
						       : 0);
	memcpy(&successor.greeting, msg.body, sizeof(successor.greeting));
	successor.channel.peer = successor.greeting.pid;
	successor.asker = msg.fds.fd[GREETING_ASKER];
	successor.lock = msg.fds.count > GREETING_LOCK ? msg.fds.fd[GREETING_LOCK] : -1;
	crag_lineage_join(msg.fds.fd[GREETING_LINEAGE]);
}

/* The lock's descriptor stays open, since closing it would release the lock. */
static void
await_end(void)
{
	crag_lock_share(successor.lock);
	crag_lineage_claim();
	tell(GREETED);
	crag_channel_expect(&successor.channel, FAILED, NULL);
	close(successor.channel.sock);
	successor.role = PLAIN;
}

void
crag_successor_prepare(void)
{
	struct estate *estate = &successor.estate;
	struct arrived_image arrived;

	if (!successor.role)
		return;
	if (successor.greeting.is_plain) {
		await_end();
		return;
	}
	close(successor.asker);
	if (successor.lock >= 0)
		close(successor.lock);
	tell(GREETED);
	if (successor.greeting.abi_version != CRAG_ABI_VERSION)
		refuse("its rings and requests are not those of the running programs: restart when "
		       "no job runs");
	if (successor.greeting.image_format != CRAG_IMAGE_FORMAT)
		refuse("it keeps its state in another form than the running daemon: restart when "
		       "no job runs");
	check(crag_channel_receive_image(&successor.channel, &arrived));
	crag_image_free(crag_channel_load(&arrived, crag_estate_carry, estate, refuse));
	successor.role = LIVE;
	crag_eal_start_beside_predecessor();
	for (unsigned int i = 0; i < estate->count; i++)
		if (estate->heritage[i].port.passage == CRAG_PORT_IS_PROBED)
			successor.nics[successor.nic_count++] = estate->heritage[i].port.device;
	if (successor.nic_count)
		crag_eal_defer_nics(estate->iova_mode);
}

/* Linux waits for a grace period whenever a table of descriptors grows. */
static void
make_room_for_files(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	close(fcntl(successor.channel.sock, F_DUPFD_CLOEXEC,
		    RTE_MIN(limit.rlim_max, (rlim_t)ROOM_FOR_FILES) - 1));
}

/* The last piece stays for now, so that malloc does not give the others back. */
static void
prefault_heap(size_t size)
{
	void **first = NULL;

	for (void **piece; size && (piece = malloc(HEAP_PIECE));
	     size -= RTE_MIN(size, (size_t)HEAP_PIECE)) {
		explicit_bzero(piece, HEAP_PIECE);
		*piece = first;
		first = piece;
	}
	successor.heap_top = first;
	for (void **piece = first ? *first : NULL, **next; piece; piece = next) {
		next = *piece;
		free(piece);
	}
}

static void
begin_pause(bool has_ports)
{
	make_room_for_files();
	prefault_heap(successor.estate.heap_bytes);
	for (unsigned int i = 0; has_ports && i < successor.estate.count; i++)
		crag_arenas_prefault(&crag_hold_device(i)->objects->qp_memory,
				     successor.estate.qp_bytes[i]);
	tell(PREPARED);
	check(crag_channel_expect(&successor.channel, PAUSED, NULL));
	for (unsigned int i = 0; has_ports && i < successor.estate.count; i++)
		crag_port_discard(&crag_hold_device(i)->port);
	check(crag_channel_receive_image(&successor.channel, &successor.state));
}

static bool
refuse_ports(void)
{
	crag_log("its settings name other ports than the running daemon has: put them back, or "
		 "restart when no job runs");
	return false;
}

void
crag_successor_take_nics(void)
{
	if (!successor.nic_count)
		return;
	if (!crag_eal_defers_only(successor.nics, successor.nic_count) && !refuse_ports())
		crag_successor_fail();
	begin_pause(false);
	check(crag_channel_expect(&successor.channel, GIVEN, NULL));
	for (unsigned int i = 0; i < successor.nic_count; i++)
		if (crag_eal_probe(successor.nics[i]))
			crag_successor_fail();
}

static bool
is_same_port(const struct crag_plan *plan, const struct crag_heritage *heritage)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	if (*plan->interface.name || *heritage->interface.name)
		return !strcmp(plan->interface.name, heritage->interface.name) &&
		       plan->interface.socket_only == heritage->interface.socket_only;
	return plan->port_count == 1 && !rte_eth_dev_get_name_by_port(plan->ports[0], name) &&
	       !strcmp(name, heritage->port.name);
}

bool
crag_successor_fits(const struct crag_plan *plans, unsigned int count)
{
	bool fits = count == successor.estate.count;

	if (successor.role != LIVE)
		return true;
	for (unsigned int i = 0; fits && i < count; i++)
		fits = is_same_port(&plans[i], &successor.estate.heritage[i]);
	return fits || refuse_ports();
}

const struct crag_heritage *
crag_successor_heritage(unsigned int device)
{
	return successor.role == LIVE ? &successor.estate.heritage[device] : NULL;
}

int
crag_successor_watch_predecessor(void)
{
	return successor.role == LIVE ? fcntl(successor.channel.sock, F_DUPFD_CLOEXEC, 0) : -1;
}

static void
take_state(void)
{
	if (!successor.nic_count)
		begin_pause(true);

	struct crag_image *image =
		crag_channel_load(&successor.state, crag_devices_carry, NULL, refuse);

	if (!successor.nic_count)
		check(crag_channel_expect(&successor.channel, GIVEN, NULL));
	for (unsigned int i = 0; i < successor.estate.count; i++)
		if (crag_device_take_port(crag_hold_device(i), &successor.estate.heritage[i]))
			crag_successor_fail();
	tell(TAKEN);
	crag_lineage_claim();
	crag_image_commit(image);
	crag_image_free(image);
}

void
crag_successor_take_over(void)
{
	struct crag_reload_outcome outcome = {0};

	if (successor.role == LIVE)
		take_state();
	if (successor.role == PLAIN) {
		snprintf(outcome.summary, sizeof(outcome.summary),
			 "restarted, and ended every connection: process %d runs "
			 "cragd " CRAG_VERSION,
			 getpid());
		snprintf(outcome.warnings, sizeof(outcome.warnings),
			 "the connections could not be kept: %s\n", successor.greeting.reason);
		crag_log("%s", outcome.summary);
		answer(&outcome);
	}
	successor.role = NONE;
}

void
crag_successor_serves(struct crag_device *device)
{
	if (++successor.serving < device->plan.devices)
		return;
	crag_channel_send(&successor.channel, SERVING, CRAG_VERSION, sizeof(CRAG_VERSION), NULL);
	close(successor.channel.sock);
	free(successor.heap_top);
	malloc_trim(0);
}
