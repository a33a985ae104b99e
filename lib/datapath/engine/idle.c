/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/engine/idle.h"

#include <linux/futex.h>
#include <rte_common.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define US 1000ull
#define MS 1000000ull

/* A round or a yield that takes this long has waited out another task's time slice. */
#define LATE (500 * US)
/* A spinning engine that loses this much of one period to such gaps is sharing its core. */
#define PERIOD (40 * MS)
#define LOST_LIMIT (6 * MS)
/* A yielding engine that is switched out no more often than this in a period is alone again. */
#define FEW_SWITCHES 8
/* And one that is switched out this often has a neighbour that yields in turn. */
#define MANY_SWITCHES 64

/*
 * An engine is busy once it has worked this much longer than it has idled. One round counts for
 * only so much, since it may have been preempted.
 */
#define LOAD_BUSY 200000
#define LOAD_MAX 600000
#define LOAD_STEP_MAX 50000

#define EXPECT_AFTER_WORK (20 * US)
/*
 * The scheduler repays a client for the time that its engine held the core, and the client's yields
 * switch to nobody meanwhile. So a wait for the peer's program is kept below the cost of two
 * switches. The response to a READ or an atomic needs only the peer's engine, and is worth more.
 */
#define EXPECT_AT_MOST (3 * US)
#define EXPECT_RESPONSE_AT_MOST (6 * US)

/* Naps grow with the time since the last work. */
#define NAP_MIN (10 * US)
#define NAP_MAX (500 * US)
/*
 * Nor is a nap shorter than naps overrun, which is what they cost. In some virtual machines the
 * engine would else use up its share of the core on waking, and then wait for whole ticks.
 */
#define NAP_OVERRUN_MAX (30 * US)
/* How long it naps before it tries to yield again. This grows until a neighbour yields back. */
#define NAP_PERIOD_MIN (1 * MS)
#define NAP_PERIOD_AT_CHANGE (16 * MS)
#define NAP_PERIOD_MAX (256 * MS)
#define NAP_SLICE (100 * US)

/*
 * An engine sleeps once it has idled for as long as it had worked since it woke, within these
 * bounds. So a stray broadcast costs little, and a pause in real traffic costs nothing.
 */
#define LINGER_MIN (200 * US)
#define LINGER_MAX (10 * MS)

const char *const crag_idle_names[CRAG_IDLE_END] = {"auto", "spin", "yield", "nap", "sleep"};

static long
count_switches(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nivcsw;
}

/*
 * A task with a short slice preempts its neighbours when it wakes; kernels before 6.12 ignore this,
 * and naps end later there. Real-time priority would do the same, but an engine could then spin for
 * ever on a DPDK ring that the thread it preempted was in the middle of.
 */
static void
set_slice(uint64_t ns)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attr = {0};

	if (!syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) && attr.policy == SCHED_OTHER) {
		attr.runtime = ns;
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
}

static void
set_mode(struct crag_idle *idle, enum crag_idle_mode mode, uint64_t now)
{
	if ((mode == CRAG_IDLE_NAP) != (idle->mode == CRAG_IDLE_NAP))
		set_slice(mode == CRAG_IDLE_NAP ? NAP_SLICE : 0);
	if (mode == CRAG_IDLE_SPIN)
		idle->page->shared_cores &= ~idle->bit;
	else
		idle->page->shared_cores |= idle->bit;
	if (mode == CRAG_IDLE_YIELD)
		idle->switches = count_switches();
	idle->mode = mode;
	idle->since = idle->last_round = now;
	idle->lost = 0;
}

void
crag_idle_init(struct crag_idle *idle, enum crag_idle_mode mode, struct crag_device_page *page,
	       unsigned int index, _Atomic uint32_t *wake)
{
	idle->sleeps = mode == CRAG_IDLE_SLEEP;
	idle->automatic = mode == CRAG_IDLE_AUTO || idle->sleeps;
	idle->page = page;
	idle->bit = 1u << index;
	idle->wake = wake;
	idle->nap_period = NAP_PERIOD_MIN;
	prctl(PR_SET_TIMERSLACK, 1);
	idle->clock = crag_clock_make();
	set_mode(idle, idle->automatic ? CRAG_IDLE_SPIN : mode, crag_clock_read(&idle->clock));
}

/* Makes no system call while the core is the engine's own. */
static void
spin(struct crag_idle *idle, uint64_t now, uint64_t gap)
{
	if (gap > LATE)
		idle->lost += gap;
	if (idle->lost > LOST_LIMIT && idle->automatic) {
		set_mode(idle, CRAG_IDLE_YIELD, now);
	} else if (now - idle->since > PERIOD) {
		idle->since = now;
		idle->lost = 0;
	}
}

/*
 * A client that has yielded has nothing to do until its next completion. So while traffic flows,
 * the engine stays for the packet that is due, which would else wait for two switches.
 */
static bool
expects_packet(const struct crag_idle *idle, uint64_t now, enum crag_pollers pollers,
	       const struct crag_worker *worker)
{
	/* Others may need the core too, such as the peer's engine. */
	if (pollers == CRAG_POLLERS_WAITING)
		return now - RTE_MAX(idle->yielded, idle->last_work) < EXPECT_RESPONSE_AT_MOST;
	return !pollers && worker->completions == idle->completions &&
	       now - idle->last_work < EXPECT_AFTER_WORK &&
	       now - idle->yielded <
		       (worker->rd_atomic_sent ? EXPECT_RESPONSE_AT_MOST : EXPECT_AT_MOST);
}

static void
yield(struct crag_idle *idle, uint64_t before, uint32_t completions)
{
	sched_yield();

	uint64_t now = idle->yielded = crag_clock_read(&idle->clock);
	bool late = now - before > LATE;

	idle->completions = completions;
	if (!idle->automatic || (!late && now - idle->since <= PERIOD))
		return;

	/* A yield that returns at once may have switched to nobody, so count those that did. */
	long switches = count_switches() - idle->switches;

	if (switches >= MANY_SWITCHES)
		idle->nap_period = NAP_PERIOD_MIN;
	else if (late && idle->nap_period < NAP_PERIOD_MAX)
		idle->nap_period *= 4;
	if (late)
		set_mode(idle, CRAG_IDLE_NAP, now);
	else
		set_mode(idle, switches <= FEW_SWITCHES ? CRAG_IDLE_SPIN : CRAG_IDLE_YIELD, now);
}

static void
nap(struct crag_idle *idle, uint64_t now, _Atomic uint32_t *poller)
{
	uint64_t length = (now - idle->last_work) / 16;
	uint64_t least = RTE_MAX(idle->nap_overrun, NAP_MIN);

	if (idle->automatic && now - idle->since > idle->nap_period) {
		set_mode(idle, CRAG_IDLE_YIELD, now);
		return;
	}
	length = RTE_MAX(length, least);
	length = RTE_MIN(length, NAP_MAX);

	struct timespec limit = {.tv_nsec = (long)length};

	/* A poller that has just been woken ends the nap when it has run out of work. */
	if (!poller) {
		syscall(SYS_futex, idle->wake, FUTEX_WAIT_PRIVATE, 0, &limit);
	} else if (atomic_compare_exchange_strong(poller, &(uint32_t){0}, CRAG_ENGINE_NAPS)) {
		syscall(SYS_futex, poller, FUTEX_WAIT, CRAG_ENGINE_NAPS, &limit);
		atomic_compare_exchange_strong(poller, &(uint32_t){CRAG_ENGINE_NAPS}, 0);
	}

	uint64_t took = crag_clock_read(&idle->clock) - now;

	if (took > length) {
		uint64_t overrun = RTE_MIN(took - length, NAP_OVERRUN_MAX);

		idle->nap_overrun = (7 * idle->nap_overrun + overrun) / 8;
	}
}

/* A leaky bucket, which work fills and idling drains. `gap` is the length of the round before. */
static void
track_load(struct crag_idle *idle, uint64_t gap, bool worked)
{
	int64_t step = gap < LOAD_STEP_MAX ? (int64_t)gap : LOAD_STEP_MAX;
	int64_t load = idle->load + (idle->last_worked ? step : -step);

	idle->load = load < 0 ? 0 : load > LOAD_MAX ? LOAD_MAX : load;
	idle->last_worked = worked;
	if (!idle->busy && load >= LOAD_BUSY) {
		idle->busy = &idle->page->busy_engines[sched_getcpu() % CRAG_CPU_SLOTS];
		++*idle->busy;
	} else if (idle->busy && load <= 0) {
		--*idle->busy;
		idle->busy = NULL;
	}
}

void
crag_idle_reconsider(struct crag_idle *idle)
{
	if (idle->nap_period > NAP_PERIOD_AT_CHANGE)
		idle->nap_period = NAP_PERIOD_AT_CHANGE;
}

static bool
has_lingered(const struct crag_idle *idle, uint64_t now)
{
	uint64_t idled = now - idle->last_work;

	return idled > LINGER_MAX || (idled > LINGER_MIN && idled > idle->last_work - idle->woke);
}

static void
fall_asleep(struct crag_idle *idle)
{
	if (idle->busy)
		--*idle->busy;
	idle->busy = NULL;
	idle->load = 0;
	/* One that spins until it sleeps is never preempted, and would not notice a client's wait.
	 */
	if (idle->mode == CRAG_IDLE_SPIN)
		set_mode(idle, CRAG_IDLE_YIELD, idle->last_round);
	idle->awake = idle->mode;
	idle->mode = CRAG_IDLE_SLEEP;
	set_slice(NAP_SLICE);
}

/* What was learnt of the neighbours goes on as if the sleep had taken no time. */
static void
wake_up(struct crag_idle *idle, uint64_t now)
{
	if (idle->awake != CRAG_IDLE_NAP)
		set_slice(0);
	idle->mode = idle->awake;
	idle->since += now - idle->last_round;
	idle->woke = idle->last_work = idle->last_round = now;
}

bool
crag_idle_round(struct crag_idle *idle, uint64_t now, bool worked, enum crag_pollers pollers,
		const struct crag_worker *worker)
{
	enum crag_idle_mode mode = atomic_load_explicit(&idle->mode, memory_order_relaxed);
	uint64_t gap = now - idle->last_round;

	if (mode == CRAG_IDLE_SLEEP) {
		if (worked)
			wake_up(idle, now);
		return !worked;
	}
	idle->last_round = now;
	if (worked) {
		idle->last_work = now;
	} else if (idle->sleeps && !pollers && has_lingered(idle, now)) {
		fall_asleep(idle);
		return true;
	}
	if (idle->automatic || mode != CRAG_IDLE_SPIN)
		track_load(idle, gap, worked);
	if (idle->automatic && mode == CRAG_IDLE_NAP && pollers == CRAG_POLLERS_ANSWERED)
		set_mode(idle, mode = CRAG_IDLE_YIELD, now);
	else if (idle->automatic && mode == CRAG_IDLE_YIELD && pollers == CRAG_POLLERS_WATCHING)
		set_mode(idle, mode = CRAG_IDLE_NAP, now);
	if (mode == CRAG_IDLE_SPIN)
		spin(idle, now, gap);
	else if (worked && pollers < CRAG_POLLERS_WOKEN)
		return false;
	else if (mode == CRAG_IDLE_YIELD && !expects_packet(idle, now, pollers, worker))
		yield(idle, now, worker->completions);
	else if (mode == CRAG_IDLE_NAP && pollers != CRAG_POLLERS_WAITING)
		nap(idle, now, pollers ? idle->woken : NULL);
	return false;
}
