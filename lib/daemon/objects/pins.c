/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's banks, and the regions that it has pinned in them: see roce/memory/bank.h. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/objects/region.h"

/* The kernel's tables, as they count towards `ring-memory`. */
#define BYTES_A_SLOT 128
#define DESCRIPTORS_A_BANK 3

struct crag_pins {
	struct crag_job closing; /* the last of its jobs, which frees it */
	struct crag_account *account;
	int outcome; /* of the latest task */
	uint32_t count;
	struct crag_bank **banks;
};

/* What a request waits for. */
struct task {
	struct crag_job job;
	struct crag_pins *pins;
	struct crag_bank *bank;
	int listener; /* with `notification`, for a loan */
	uint64_t notification;
	int outcome;
};

static void
note_outcome(struct crag_job *job)
{
	struct task *task = CRAG_CONTAINER(job, struct task, job);

	task->pins->outcome = task->outcome;
	free(task);
}

static int
defer_for(void (*work)(struct crag_job *), const struct task *wanted)
{
	struct task *task = malloc(sizeof(*task));

	if (!task)
		return -ENOMEM;
	*task = *wanted;
	task->job = (struct crag_job){.work = work, .done = note_outcome};
	crag_helper_post(wanted->pins->account->helper, &task->job);
	return CRAG_DEFER;
}

static int
open_pins(struct crag_client_request *request)
{
	struct crag_client *client = request->client;
	struct crag_pins *pins = calloc(1, sizeof(*pins));

	if (!pins)
		return -ENOMEM;
	pins->account = client->account;
	client->pins = pins;
	return 0;
}

static void
refund_bank(struct crag_account *account, uint32_t slots)
{
	crag_account_give(account, CRAG_QUOTA_DESCRIPTORS, DESCRIPTORS_A_BANK);
	crag_account_give(account, CRAG_QUOTA_RING_MEMORY, (uint64_t)slots * BYTES_A_SLOT);
}

static int
make_bank(struct crag_pins *pins, struct crag_bank_caches *caches, uint32_t slots)
{
	struct crag_bank **banks = reallocarray(pins->banks, pins->count + 1, sizeof(void *));

	if (!banks)
		return -ENOMEM;
	pins->banks = banks;

	struct crag_bank *bank = malloc(sizeof(*bank));
	int err = bank ? crag_bank_open(caches, bank, slots) : -ENOMEM;

	if (err) {
		free(bank);
		return err;
	}
	caches->holds++;
	banks[pins->count++] = bank;
	return 0;
}

static uint64_t
most_slots(const struct crag_bank_caches *caches)
{
	uint64_t all_memory = crag_slot_count(0, crag_physical_memory()) + 1;

	if (caches->pinning != CRAG_PINNING_CLONED || all_memory > CRAG_MAX_BANK_SLOTS)
		return CRAG_MAX_BANK_SLOTS;
	return all_memory > CRAG_CLONED_SLOTS ? all_memory : CRAG_CLONED_SLOTS;
}

static int
add_bank(struct crag_client_request *request, uint32_t slots)
{
	struct crag_client *client = request->client;
	uint64_t bytes = (uint64_t)slots * BYTES_A_SLOT;

	if (!slots || slots > most_slots(request->device->bank_caches))
		return crag_refuse(request, -ENOMEM,
				   "the region is larger than the host's memory: register it on "
				   "demand, or in parts");
	if (!crag_account_allows(client->account, CRAG_QUOTA_RING_MEMORY, bytes) ||
	    !crag_account_take(client->account, CRAG_QUOTA_DESCRIPTORS, DESCRIPTORS_A_BANK))
		return crag_refuse_for_quota(request);
	crag_account_take(client->account, CRAG_QUOTA_RING_MEMORY, bytes);

	int err = client->pins ? 0 : open_pins(request);

	if (!err && !(err = make_bank(client->pins, request->device->bank_caches, slots)))
		return 0;
	refund_bank(client->account, slots);
	return crag_refuse(
		request, err,
		"the daemon cannot make an io_uring (%s): raise its limits of open files "
		"and locked memory",
		strerror(-err));
}

static bool
is_listener(int fd)
{
	static const char name[] = "anon_inode:seccomp notify";
	char link[32], target[sizeof(name)];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target)) == sizeof(name) - 1 &&
	       !memcmp(target, name, sizeof(name) - 1);
}

/* This waits until the client's thread has run. */
static void
lend(struct crag_job *job)
{
	struct task *task = CRAG_CONTAINER(job, struct task, job);
	struct seccomp_notif_addfd loan = {.id = task->notification,
					   .flags = SECCOMP_ADDFD_FLAG_SEND,
					   .srcfd = task->bank->lent,
					   .newfd_flags = O_CLOEXEC};

	task->outcome = ioctl(task->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &loan) < 0 ? -errno : 0;
	close(task->listener);
}

static int
confirm_loan(struct crag_client_request *request, const struct crag_pins *pins, uint32_t index)
{
	const struct crag_bank *bank = pins->banks[index];

	if (pins->outcome)
		return crag_refuse(request, -ENOMEM,
				   "the program cannot take an io_uring (%s): raise its limit of "
				   "open files",
				   strerror(-pins->outcome));
	*(struct crag_bank_reply *)request->reply =
		(struct crag_bank_reply){bank->params, bank->slots};
	return 0;
}

int
crag_on_lend_bank(struct crag_client_request *request)
{
	const struct crag_bank_request *body = request->body;
	const struct crag_client *client = request->client;
	uint32_t count = client->pins ? client->pins->count : 0;

	if (request->resumed && client->pins)
		return confirm_loan(request, client->pins, body->index);
	if (request->device->bank_caches->pinning == CRAG_PINNING_NONE || body->index > count)
		return crag_refuse(request, -EINVAL, "there is no bank %u", body->index);
	if (request->fds->count != 1 || !is_listener(request->fds->fd[0]))
		return crag_refuse(request, -EINVAL, "a bank is lent through a seccomp listener");

	int err = body->index == count ? add_bank(request, body->slots) : 0;

	if (err || !client->pins)
		return err;
	err = defer_for(lend, &(struct task){.pins = client->pins,
					     .bank = client->pins->banks[body->index],
					     .listener = request->fds->fd[0],
					     .notification = body->notification});
	request->fds->count -= err == CRAG_DEFER;
	return err;
}

/* Whole pages, as the kernel pins them. */
static uint64_t
pinned_bytes(uint64_t addr, uint64_t length)
{
	uint64_t page = getpagesize();

	return ((addr + length - 1) / page - addr / page + 1) * page;
}

int
crag_on_ask_to_pin(struct crag_client_request *request)
{
	const struct crag_size_request *body = request->body;

	return crag_account_allows(request->client->account, CRAG_QUOTA_PINNED_MEMORY, body->size)
		       ? 0
		       : crag_refuse_for_quota(request);
}

static void
refresh(struct crag_job *job)
{
	struct task *task = CRAG_CONTAINER(job, struct task, job);

	task->outcome = crag_bank_refresh(task->bank);
}

int
crag_region_pin(struct crag_client_request *request, struct crag_held_region *held)
{
	const struct crag_mr_request *body = request->body;
	struct crag_pins *pins = request->client->pins;
	struct crag_bank *bank = pins && body->bank < pins->count ? pins->banks[body->bank] : NULL;

	if (!bank || !body->length ||
	    !crag_range_within(body->slot, crag_slot_count(body->addr, body->length), 0,
			       bank->slots) ||
	    !(body->flags & CRAG_MR_RELAYED) != (bank->caches->pinning == CRAG_PINNING_CLONED))
		return crag_refuse(request, -EINVAL, "the region does not lie in a bank");

	uint64_t bytes = pinned_bytes(body->addr, body->length);

	if (!crag_account_allows(held->account, CRAG_QUOTA_PINNED_MEMORY, bytes))
		return crag_refuse_for_quota(request);
	/* The wait also tells the client that the slots of the regions which it has ended are
	 * empty. */
	if (!request->resumed)
		return defer_for(refresh, &(struct task){.pins = pins, .bank = bank});
	if (pins->outcome)
		return crag_refuse(request, -ENOMEM, "the daemon cannot take the pinned pages (%s)",
				   strerror(-pins->outcome));
	crag_account_take(held->account, CRAG_QUOTA_PINNED_MEMORY, bytes);
	held->bank = bank;
	held->region.bank = body->flags & CRAG_MR_RELAYED ? NULL : bank;
	held->region.slot = body->slot;
	return 0;
}

static void
unpin(struct crag_job *job)
{
	const struct crag_held_region *held = CRAG_CONTAINER(job, struct crag_held_region, release);
	const struct crag_region *region = &held->region;

	crag_bank_clear(held->bank, region->slot, crag_slot_count(region->addr, region->length));
	crag_bank_refresh(held->bank);
}

static void
free_region(struct crag_job *job)
{
	free(CRAG_CONTAINER(job, struct crag_held_region, release));
}

/* The refund need not wait, since the user's next registration waits behind the job. */
void
crag_region_unpin(struct crag_held_region *held, bool client_ends)
{
	crag_account_give(held->account, CRAG_QUOTA_PINNED_MEMORY,
			  pinned_bytes(held->region.addr, held->region.length));
	held->release = (struct crag_job){.work = unpin, .done = free_region};
	if (client_ends)
		free(held);
	else
		crag_helper_post(held->account->helper, &held->release);
}

static void
close_banks(struct crag_job *job)
{
	struct crag_pins *pins = CRAG_CONTAINER(job, struct crag_pins, closing);

	for (uint32_t i = 0; i < pins->count; i++)
		crag_bank_close(pins->banks[i]);
}

static void
free_pins(struct crag_job *job)
{
	struct crag_pins *pins = CRAG_CONTAINER(job, struct crag_pins, closing);

	for (uint32_t i = 0; i < pins->count; i++) {
		refund_bank(pins->account, pins->banks[i]->slots);
		crag_bank_caches_release(pins->banks[i]->caches);
		free(pins->banks[i]);
	}
	free(pins->banks);
	free(pins);
}

void
crag_pins_close(struct crag_client *client)
{
	struct crag_pins *pins = client->pins;

	if (!pins)
		return;
	pins->closing = (struct crag_job){.work = close_banks, .done = free_pins, .awaited = true};
	crag_helper_post(pins->account->helper, &pins->closing);
}

static CRAG_LAYOUT(crag_pins, CRAG_ZERO(crag_pins, closing), CRAG_LINK(crag_pins, account),
		   CRAG_LINK(crag_pins, banks));

void
crag_pins_carry(struct crag_image *image, struct crag_device *device, struct crag_client *client)
{
	const struct crag_pins *pins = CRAG_CARRY(image, crag_pins, client->pins);

	if (!pins)
		return;

	/* The array is there also if its first bank could not be made. */
	struct crag_bank **banks =
		crag_carry_links(image, pins->banks, 0, pins->count, pins->count ?: 1);

	for (uint32_t i = 0; i < pins->count; i++)
		crag_bank_carry(image, banks[i], device->bank_caches);
}
