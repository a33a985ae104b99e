/* SPDX-License-Identifier: BSD-3-Clause */
/* The old daemon's side of a restart. Until the successor has taken over, every step can be undone.
 */
#include <malloc.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal.h>

#include "daemon/restart/private.h"
#include "roce/image/format.h"

#define START_NS (20 * SECONDS)
#define HELPERS_NS (2 * SECONDS)
#define POLL_US 200
/* Each goes to the peers that have not answered, and those that are not Crag never do. */
#define ASKINGS 5
#define ASKING_NS (10 * MS)

/* What a pause is expected to take. doc/restart.md gives these. */
#define PAUSE_NS (20 * MS)
#define PAUSE_NS_AN_OBJECT 10000
#define NIC_PAUSE_NS SECONDS
#define LONGEST_LINK_WAIT_NS (5 * SECONDS)
/* A successor that takes this much longer is taken to hang. */
#define GRACE_NS (5 * SECONDS)

/* For the pages that are made ready. A shortfall only costs time. */
#define NOTES_BYTES_AN_OBJECT 640
#define MOST_BYTES_A_QP 4096

/* Each control thread fills in its own entries. */
struct hand_over {
	struct attempt *attempt;
	struct channel channel;
	struct estate estate;
	FILE *file; /* of the image */
	int lock;
	uint64_t absent_until;
	bool asks;
	struct {
		uint64_t pause_ns;
		size_t objects;
		unsigned int silent_peers;
		long busy_user; /* whose helper is not idle, or -1 */
		struct survey survey;
	} devices[CRAG_MAX_DEVICES];
};

#define EACH_DEVICE(i) for (unsigned int(i) = 0; (i) < crag_hold_device_count(); (i)++)

static CRAG_LAYOUT(estate, CRAG_PART(estate, heritage, crag_heritage));

void
crag_estate_carry(struct crag_image *image, void *estate)
{
	crag_carry_at(image, &estate_layout, estate);
}

void
crag_devices_carry(struct crag_image *image, void *argument)
{
	const struct hand_over *it = argument;

	EACH_DEVICE(i) {
		struct crag_device *device = crag_hold_device(i);
		uint32_t mtu = crag_carry_fact(image, it ? it->devices[i].survey.largest_mtu : 0);

		if (!it && mtu && device->port.mtu < device->heritage->port.mtu &&
		    mtu + CRAG_MAX_OVERHEAD > device->port.mtu)
			crag_image_refuse(image,
					  "the new MTU of %s is too small for its connections, "
					  "whose path MTU is %u: end them first",
					  device->name, mtu);
		crag_device_carry(image, device);
	}
}

static bool __attribute__((format(printf, 2, 3)))
refuse(struct hand_over *it, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(it->attempt->reason, sizeof(it->attempt->reason), format, arguments);
	va_end(arguments);
	return false;
}

/* Kills the successor, and says what was wrong with it, unless `err` is 0. */
static void
give_up(struct hand_over *it, int err)
{
	struct channel *channel = &it->channel;

	/* It may have said why it closed the channel. */
	if (err == -EPIPE || err == -ECONNRESET)
		err = crag_channel_expect(channel, FAILED, NULL);

	int status = crag_starter_kill(channel);

	if (err == -ECANCELED)
		refuse(it, "the new daemon failed: %s", channel->failure);
	else if (err == -ETIMEDOUT)
		refuse(it, "the new daemon took too long, and was killed: see the daemon's log");
	else if (err == -EPIPE && WIFSIGNALED(status))
		refuse(it, "the new daemon was ended by signal %d (%s): see the daemon's log",
		       WTERMSIG(status), strsignal(WTERMSIG(status)));
	else if (err == -EPIPE)
		refuse(it, "the new daemon exited with status %d: see the daemon's log",
		       WEXITSTATUS(status));
	else if (err)
		refuse(it,
		       "cannot hand the state over (%s): free some memory, or raise the limit of "
		       "open files",
		       strerror(-err));
}

static void
bequeath(struct crag_device *device, void *argument)
{
	struct hand_over *it = argument;
	struct crag_heritage *heritage = &it->estate.heritage[device->plan.number];
	const uint32_t *counts = device->sessions->object_counts;
	size_t objects = 0;

	crag_device_bequeath(device, heritage);
	for (unsigned int kind = 0; kind < CRAG_KIND_END; kind++)
		objects += counts[kind];
	it->devices[device->plan.number].objects = objects;
	it->estate.qp_bytes[device->plan.number] = RTE_MIN(
		device->objects->qp_memory.charged, (size_t)counts[CRAG_KIND_QP] * MOST_BYTES_A_QP);

	uint64_t pause = PAUSE_NS + objects * PAUSE_NS_AN_OBJECT;

	if (device->port.shared)
		pause += device->port.shared->driver->pause_ms * MS;
	if (heritage->port.passage == CRAG_PORT_IS_PROBED)
		pause += NIC_PAUSE_NS + 2 * RTE_MIN(device->link_wait_ns, LONGEST_LINK_WAIT_NS);
	it->devices[device->plan.number].pause_ns = pause;
	if (!device->plan.number)
		it->lock = device->sessions->lock;
}

static bool
refuse_ending(struct hand_over *it)
{
	it->attempt->can_be_plain = false;
	return refuse(it, "the daemon is ending, or does not answer: see its log");
}

static bool
can_pass_ports(struct hand_over *it)
{
	EACH_DEVICE(i)
		if (it->estate.heritage[i].port.passage == CRAG_PORT_STAYS)
			return refuse(it, "the port %s (%s) cannot pass to another process",
				      it->estate.heritage[i].port.name,
				      it->estate.heritage[i].port.driver);
	return true;
}

static bool
greet(struct hand_over *it, bool is_plain)
{
	struct greeting greeting = {CRAG_IMAGE_FORMAT, CRAG_ABI_VERSION, is_plain, getpid(), ""};
	struct crag_fds fds = {GREETING_LOCK + (it->lock >= 0),
			       {crag_lineage_fd(), it->attempt->asker, it->lock}};
	int err = crag_starter_spawn(&it->channel);

	if (err) {
		it->attempt->can_be_plain = false;
		return refuse(it,
			      "cannot start a process (%s): raise the limit with ulimit -u, or if "
			      "crag-starter was killed, stop and start the daemon",
			      strerror(-err));
	}
	snprintf(greeting.reason, sizeof(greeting.reason), "%.*s", (int)sizeof(greeting.reason) - 1,
		 it->attempt->reason);
	/* Yama would keep it from fetching the io_urings. */
	prctl(PR_SET_PTRACER, it->channel.peer);
	it->channel.deadline = now_ns() + START_NS;
	err = crag_channel_send(&it->channel, GREETING, &greeting, sizeof(greeting), &fds)
		      ?: crag_channel_expect(&it->channel, GREETED, NULL);
	if (err) {
		it->attempt->can_be_plain = false;
		give_up(it, err);
	}
	return !err;
}

static void
ask_peers(struct crag_device *device, void *argument)
{
	struct hand_over *it = argument;

	it->devices[device->plan.number].silent_peers =
		crag_patience_ask(device, it->absent_until, it->asks);
}

static void
announce(struct hand_over *it)
{
	uint64_t next = 0;

	for (unsigned int asked = 0, silent = 1; silent; usleep(silent ? POLL_US : 0)) {
		it->asks = now_ns() >= next;
		if (it->asks)
			next = now_ns() + ASKING_NS;
		if ((it->asks && asked++ == ASKINGS) || !crag_hold_call(ask_peers, it))
			return;
		silent = 0;
		EACH_DEVICE(i)
			silent += it->devices[i].silent_peers;
	}
}

static void
end_absence(struct crag_device *device, void *argument)
{
	(void)argument;
	crag_patience_end(device);
}

static long
find_busy_user(struct crag_accounts *accounts)
{
	const struct crag_account *account;

	crag_accounts_collect(accounts);
	LIST_FOREACH(account, accounts, link)
		if (!crag_helper_is_idle(account->helper))
			return account->uid;
	return -1;
}

/* The engines still run. */
static void
settle(struct crag_device *device, void *argument)
{
	struct hand_over *it = argument;
	uint64_t deadline = now_ns() + HELPERS_NS;
	long user;

	while ((user = find_busy_user(&device->sessions->accounts)) >= 0 && now_ns() < deadline)
		usleep(POLL_US);
	it->devices[device->plan.number].busy_user = user;
	crag_patience_survey(device, it->absent_until, &it->devices[device->plan.number].survey);
}

/* Lowers `limit` to what leaves time for going on, before a peer gives up. */
static bool
is_safe(struct hand_over *it, uint64_t pause, uint64_t *limit)
{
	char peer[CRAG_GID_TEXT_MAX];

	EACH_DEVICE(i) {
		const struct survey *survey = &it->devices[i].survey;

		if (it->devices[i].busy_user >= 0)
			return refuse(it,
				      "the daemon is still freeing what programs of user %ld had: "
				      "try again",
				      it->devices[i].busy_user);
		if (survey->patience_ns >= pause) {
			*limit = RTE_MIN(*limit, RTE_MAX(pause, survey->patience_ns / 4 * 3));
		} else if (!it->attempt->force) {
			return refuse(it,
				      "the pause may take %llu ms, but the peer of QP %u on "
				      "crag%u, at %s, may give up after %llu ms: end such "
				      "connections, or give them a longer timeout",
				      pause / MS, survey->qpn, i,
				      crag_gid_format(&survey->peer, peer),
				      survey->patience_ns / MS);
		}
	}
	return true;
}

/* Returns 0 once the devices are the successor's. */
static int
pass_devices(struct hand_over *it, bool *given)
{
	struct channel *channel = &it->channel;
	int err = crag_channel_send(channel, PAUSED, NULL, 0, NULL)
			  ?: crag_channel_send_image(channel, it->file, crag_devices_carry, it);

	if (err)
		return err;
	*given = true;
	EACH_DEVICE(i)
		crag_port_give(&crag_hold_device(i)->port, &it->estate.heritage[i].port);
	err = crag_channel_send(channel, GIVEN, NULL, 0, NULL)
		      ?: crag_channel_expect(channel, TAKEN, NULL);
	if (err != -ETIMEDOUT)
		return err;
	/* Either its message is here by now, or it cannot send it and so does not take over. */
	shutdown(channel->sock, SHUT_RD);
	return crag_channel_expect(channel, TAKEN, NULL) ? err : 0;
}

static void
take_ports_back(struct hand_over *it)
{
	EACH_DEVICE(i)
		if (crag_device_take_port(crag_hold_device(i), &it->estate.heritage[i]))
			crag_device_fail(crag_hold_device(i),
					 "it has lost its port to a restart that failed");
}

static void
report(struct hand_over *it, uint64_t paused_at)
{
	struct crag_reload_outcome *outcome = &it->attempt->outcome;
	struct crag_msg msg;

	it->channel.deadline = now_ns() + START_NS;
	outcome->refused = crag_channel_expect(&it->channel, SERVING, &msg) != 0;
	if (outcome->refused)
		snprintf(outcome->summary, sizeof(outcome->summary),
			 "process %d has taken over, but has not said that it serves: see the "
			 "daemon's log",
			 it->channel.peer);
	else
		snprintf(outcome->summary, sizeof(outcome->summary),
			 "restarted with a pause of %.1f ms, and kept every connection: process %d "
			 "runs cragd %.32s",
			 (double)(now_ns() - paused_at) / MS, it->channel.peer, msg.body);
}

static bool
pause_and_pass(struct hand_over *it)
{
	uint64_t pause = 0;
	bool given = false;

	EACH_DEVICE(i)
		pause += it->devices[i].pause_ns;

	uint64_t limit = 2 * pause + GRACE_NS;

	/* The peers must also wait while a port comes back from a successor that has failed. */
	it->absent_until = now_ns() + HELPERS_NS + 2 * limit;
	announce(it);
	if (!(crag_hold_clients(settle, it) || refuse_ending(it)) || !is_safe(it, pause, &limit)) {
		crag_hold_release();
		give_up(it, 0);
		return false;
	}

	uint64_t paused_at = now_ns();

	crag_hold_engines();
	it->channel.deadline = paused_at + limit;

	int err = pass_devices(it, &given);

	if (!err) {
		report(it, paused_at);
		return true;
	}
	give_up(it, err);
	if (given)
		take_ports_back(it);
	crag_hold_release();
	return false;
}

/* The image's file stays open until the process ends, so its pages are freed after the pause. */
static int
prepare(struct hand_over *it)
{
	FILE *file = crag_channel_make_file(0);
	size_t objects = 0, qp_bytes = 0;

	EACH_DEVICE(i) {
		objects += it->devices[i].objects;
		qp_bytes += it->estate.qp_bytes[i];
	}
	it->estate.heap_bytes = mallinfo2().uordblks + objects * NOTES_BYTES_AN_OBJECT;

	int err = crag_channel_send_image(&it->channel, file, crag_estate_carry, &it->estate);

	if (file)
		fclose(file);
	if (!err && !(it->file = crag_channel_make_file(it->estate.heap_bytes + qp_bytes)))
		err = -errno;
	return err ?: crag_channel_expect(&it->channel, PREPARED, NULL);
}

pid_t
crag_hand_over(struct attempt *attempt)
{
	struct hand_over it = {
		.attempt = attempt,
		.estate = {.count = crag_hold_device_count(), .iova_mode = rte_eal_iova_mode()}};

	attempt->can_be_plain = true;
	if (!(crag_hold_call(bequeath, &it) || refuse_ending(&it)) || !can_pass_ports(&it) ||
	    !greet(&it, false))
		return 0;

	int err = prepare(&it);

	if (err)
		give_up(&it, err);
	else if (pause_and_pass(&it))
		return it.channel.peer;
	else
		crag_hold_call(end_absence, NULL);
	if (it.file)
		fclose(it.file);
	return 0;
}

pid_t
crag_appoint_heir(struct attempt *attempt)
{
	struct hand_over it = {.attempt = attempt};

	return (crag_hold_call(bequeath, &it) || refuse_ending(&it)) && greet(&it, true)
		       ? it.channel.peer
		       : 0;
}
