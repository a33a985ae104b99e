/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Takes back the files that the daemon has filled for a client. Their pages are charged to the
 * daemon, so they are freed even if the client keeps the file. That takes as long as the client
 * likes, so the user's helper does it, and all stays in the user's account until then.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/session/private.h"

struct crag_report {
	struct crag_job job;
	struct crag_account *account;
	int fd;
	size_t size;
};

static void
wipe_report(struct crag_job *job)
{
	struct crag_report *report = CRAG_CONTAINER(job, struct crag_report, job);

	crag_memfd_wipe(report->fd, 0, report->size);
	close(report->fd);
}

static void
refund_report(struct crag_job *job)
{
	struct crag_report *report = CRAG_CONTAINER(job, struct crag_report, job);

	crag_account_give(report->account, CRAG_QUOTA_RING_MEMORY, report->size);
	crag_account_give(report->account, CRAG_QUOTA_DESCRIPTORS, 1);
	free(report);
}

static void
take_back_report(struct crag_client *client)
{
	if (client->report)
		crag_helper_post(client->account->helper, &client->report->job);
	client->report = NULL;
}

int
crag_report_lend(struct crag_client_request *request, int fd, size_t size)
{
	struct crag_client *client = request->client;
	struct crag_account *account = client->account;

	if (crag_is_administrator(client->uid))
		return 0;
	take_back_report(client);
	/* One report may exceed the quota, so that a user who has reached it can see why. */
	if (!crag_account_allows(account, CRAG_QUOTA_RING_MEMORY, 0) ||
	    !crag_account_allows(account, CRAG_QUOTA_DESCRIPTORS, 0))
		return crag_awaits_refunds(request) ? CRAG_DEFER : crag_refuse_for_quota(request);

	struct crag_report *report = malloc(sizeof(*report));

	fd = report ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (fd < 0) {
		free(report);
		return crag_refuse(request, -ENOMEM, "the daemon is out of memory or descriptors");
	}
	size = (size + getpagesize() - 1) & -(size_t)getpagesize();
	*report = (struct crag_report){
		{.work = wipe_report, .done = refund_report, .awaited = true}, account, fd, size};
	account->quota[CRAG_QUOTA_RING_MEMORY].used += size;
	account->quota[CRAG_QUOTA_DESCRIPTORS].used++;
	client->report = report;
	return 0;
}

static CRAG_LAYOUT(crag_report, CRAG_ZERO(crag_report, job.link), CRAG_LINK(crag_report, job.work),
		   CRAG_LINK(crag_report, job.done), CRAG_LINK(crag_report, account),
		   CRAG_FILE(crag_report, fd));

void
crag_report_carry(struct crag_image *image, const struct crag_client *client)
{
	if (!CRAG_CARRY(image, crag_report, client->report))
		return;
	CRAG_CARRY_FUNCTION(image, wipe_report);
	CRAG_CARRY_FUNCTION(image, refund_report);
}

static void
unmap_rings(struct crag_job *job)
{
	struct crag_teardown *teardown = CRAG_CONTAINER(job, struct crag_teardown, job);
	struct crag_client *client = CRAG_CONTAINER(teardown, struct crag_client, teardown);

	if (client->bells && teardown->wipes)
		madvise(client->bells, teardown->bells_size, MADV_REMOVE);
	if (client->bells) {
		munmap(client->bells, teardown->bells_size);
		close(client->bells_file);
	}
	crag_arenas_unmap(&client->arenas, teardown->wipes);
}

static void
hang_up(struct crag_job *job)
{
	struct crag_client *client = CRAG_CONTAINER(job, struct crag_client, teardown.job);

	crag_arenas_close(&client->arenas);
	if (client->socket.fd >= 0)
		crag_closer_hang_up(client->account->closer, client->socket.fd);
	crag_account_give(client->account, CRAG_QUOTA_CONNECTIONS, 1);
	crag_account_give(client->account, CRAG_QUOTA_DESCRIPTORS, client->teardown.descriptors);
	free(client);
}

void
crag_client_tear_down(struct crag_client *client, size_t bells_size, unsigned int descriptors)
{
	/* The clients of a daemon that ends still poll the completions that it has left. */
	client->teardown = (struct crag_teardown){
		{.work = unmap_rings, .done = hang_up, .awaited = true},
		bells_size,
		descriptors,
		.wipes = !client->device->sessions->closing,
	};
	take_back_report(client);
	if (client->bells || !crag_helper_is_idle(client->account->helper))
		crag_helper_post(client->account->helper, &client->teardown.job);
	else
		hang_up(&client->teardown.job);
}
