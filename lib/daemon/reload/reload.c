/* SPDX-License-Identifier: BSD-3-Clause */
/* The reload's thread, the requests that wake it, and its calls to the control threads. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/config/eal.h"
#include "daemon/reload/private.h"

#define MAX_ASKERS 16

static_assert(sizeof(struct crag_reload_outcome) <= PIPE_BUF, "one write that cannot block");

struct askers {
	int pipes[MAX_ASKERS];
	unsigned int count;
};

/* Nothing here is ever freed: the daemon does not wait for a thread that a file has blocked. */
static struct {
	struct origin origin;
	unsigned int device_count;
	pthread_t thread;
	int sighup; /* a signalfd, or a negative errno */

	pthread_mutex_t turn; /* held for a reload, or for a restart */
	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t stepped;
	struct member {
		struct crag_device *device;
		struct crag_source call;
	} members[CRAG_MAX_DEVICES];
	reload_step *step; /* until the control thread that was called has taken it */
	struct proposal *proposal;
	struct askers askers; /* of the next reload, since one that has begun may have old news */
	bool ending;
} reloader = {.turn = PTHREAD_MUTEX_INITIALIZER,
	      .lock = PTHREAD_MUTEX_INITIALIZER,
	      .stepped = PTHREAD_COND_INITIALIZER};

static void
on_call(struct crag_source *source)
{
	eventfd_t count;

	eventfd_read(source->fd, &count);
	pthread_mutex_lock(&reloader.lock);
	reloader.step(CRAG_CONTAINER(source, struct member, call)->device, reloader.proposal);
	reloader.step = NULL;
	pthread_cond_signal(&reloader.stepped);
	pthread_mutex_unlock(&reloader.lock);
}

/* Has a device's control thread take a step, and waits for it. */
static void
call(unsigned int device, reload_step *step, struct proposal *proposal)
{
	pthread_mutex_lock(&reloader.lock);
	reloader.step = step;
	reloader.proposal = proposal;
	if (!reloader.ending)
		eventfd_write(reloader.members[device].call.fd, 1);
	while (reloader.step && !reloader.ending)
		pthread_cond_wait(&reloader.stepped, &reloader.lock);
	if (reloader.step)
		crag_proposal_refuse(proposal, 0, "the daemon is ending");
	pthread_mutex_unlock(&reloader.lock);
}

/* Either every device changes, or none does. */
static bool
apply(struct proposal *proposal)
{
	unsigned int asked = 0;

	while (asked < reloader.device_count && !proposal->outcome.refused)
		call(asked++, crag_reload_prepare, proposal);

	reload_step *step = proposal->outcome.refused ? crag_reload_undo : crag_reload_commit;

	for (unsigned int i = 0; i < asked; i++)
		call(i, step, proposal);
	return !proposal->outcome.refused;
}

static void
reload(struct settings *running)
{
	static struct proposal proposal;

	pthread_mutex_lock(&reloader.lock);

	struct askers askers = reloader.askers;

	reloader.askers.count = 0;
	pthread_mutex_unlock(&reloader.lock);
	memset(&proposal, 0, sizeof(proposal));
	if (crag_proposal_make(&proposal, &reloader.origin, running, reloader.device_count) &&
	    apply(&proposal)) {
		*running = proposal.next;
		crag_log_set_level(running->config.log_level);
	}
	/* At every level, since it is all the answer that SIGHUP gets. */
	crag_log("%s", proposal.outcome.summary);
	for (unsigned int i = 0; i < askers.count; i++) {
		if (write(askers.pipes[i], &proposal.outcome, sizeof(proposal.outcome)) < 0 &&
		    errno != EPIPE)
			crag_log("cannot answer `crag reload` (%s)", strerror(errno));
		close(askers.pipes[i]);
	}
}

static sigset_t
only_sighup(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	return signals;
}

/* It takes a SIGHUP only in its turn: one that comes during a restart is the successor's. */
static void *
run(void *argument)
{
	static struct settings running;
	const sigset_t signals = only_sighup();
	struct pollfd sighup = {.fd = reloader.sighup, .events = POLLIN};

	crag_thread_step_aside("crag-reload");
	running = reloader.origin.settings;
	while (TEMP_FAILURE_RETRY(poll(&sighup, 1, -1)) > 0) {
		pthread_mutex_lock(&reloader.turn);
		if (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
			reload(&running);
		pthread_mutex_unlock(&reloader.turn);
	}
	return argument;
}

void
crag_reload_enable(const struct settings *settings, char *const *options, const char *file,
		   struct eal_choices eal)
{
	const sigset_t signals = only_sighup();

	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	reloader.sighup = signalfd(-1, &signals, SFD_CLOEXEC);
	if (reloader.sighup < 0)
		reloader.sighup = -errno;
	reloader.origin = (struct origin){*settings, options, file, eal};
	eal_drop_replaced(eal, &reloader.origin.settings);
}

bool
crag_reload_is_enabled(void)
{
	return reloader.origin.options;
}

int
crag_reload_start(void)
{
	int err = reloader.sighup < 0 ? -reloader.sighup
				      : pthread_create(&reloader.thread, NULL, run, NULL)
						?: pthread_detach(reloader.thread);

	if (err)
		crag_log("cannot prepare for reloads (%s): raise the limits with ulimit -u and -n",
			 strerror(err));
	return -err;
}

bool
crag_reload_bar(const struct timespec *deadline)
{
	return !pthread_mutex_timedlock(&reloader.turn, deadline);
}

void
crag_reload_allow(void)
{
	pthread_mutex_unlock(&reloader.turn);
}

static bool
add_asker(int fd)
{
	struct askers *askers = &reloader.askers;

	pthread_mutex_lock(&reloader.lock);

	bool has_room = askers->count < MAX_ASKERS;

	if (has_room)
		askers->pipes[askers->count++] = fd;
	pthread_mutex_unlock(&reloader.lock);
	return has_room;
}

static int
on_reload(struct crag_client_request *request)
{
	int ends[2];

	if (!crag_is_administrator(request->client->uid))
		return crag_refuse(request, -EPERM,
				   "only root and the daemon's user may reload it: use sudo");
	if (!crag_reload_is_enabled())
		return crag_refuse(request, -EOPNOTSUPP,
				   "only cragd can reload: start this program again instead");
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return -errno;
	request->reply_fds.fd[request->reply_fds.count++] = ends[0];
	if (!add_asker(ends[1])) {
		close(ends[1]);
		return crag_refuse(request, -EBUSY,
				   "%d reloads wait already: check that the file can be read, and "
				   "that users and groups can be looked up",
				   MAX_ASKERS);
	}
	pthread_kill(reloader.thread, SIGHUP);
	return 0;
}

static int
join(struct crag_device *device)
{
	struct member *member = &reloader.members[device->plan.number];

	if (!crag_reload_is_enabled())
		return 0;
	reloader.device_count = device->plan.devices;
	member->device = device;
	return crag_source_open(device->loop, &member->call, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				on_call);
}

static void
leave(struct crag_device *device)
{
	pthread_mutex_lock(&reloader.lock);
	reloader.ending = true;
	crag_source_close(device->loop, &reloader.members[device->plan.number].call);
	pthread_cond_signal(&reloader.stepped);
	pthread_mutex_unlock(&reloader.lock);
}

static CRAG_LAYOUT(crag_qos);

/* A successor begins with the predecessor's values of these, and goes to its own as a reload does.
 */
static CRAG_LAYOUT_IN_PARTS(crag_config, "*", CRAG_VALUE(crag_config, socket_mode),
			    CRAG_VALUE(crag_config, socket_group),
			    CRAG_VALUE(crag_config, addresses),
			    CRAG_VALUE(crag_config, address_count));

static void
carry(struct crag_image *image, struct crag_device *device)
{
	struct crag_qos qos = device->config.qos;

	crag_carry_at(image, &crag_config_layout, &device->config);
	crag_carry_bytes(image, &qos, crag_qos_layout.size);
	if (crag_image_loads(image))
		crag_keep_class_numbers(&reloader.origin.settings.config.qos, &qos);
}

static void
inherit(struct crag_device *device)
{
	struct proposal proposal = {0};

	proposal.file = reloader.origin.file ?: DEFAULT_CONFIG_FILE;
	proposal.next = reloader.origin.settings;
	crag_reload_prepare(device, &proposal);
	if (proposal.outcome.refused)
		crag_log("%s", proposal.outcome.summary);
	crag_reload_commit(device, &proposal);
}

const struct crag_module crag_reload_module = {
	.operations = {[CRAG_OP_RELOAD] = {on_reload, .without_context = true}},
	.open = join,
	.close = leave,
	.carry = carry,
	.inherit = inherit,
};
