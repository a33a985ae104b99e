/* SPDX-License-Identifier: BSD-3-Clause */
#include "listing.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *
grow(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count + 1, size);
	if (!array)
		err(EXIT_FAILURE, "cannot allocate memory for the list of QPs");
	return array;
}

static void
read_row(FILE *file, void *row, size_t size)
{
	if (fread(row, size, 1, file) != 1)
		errx(EXIT_FAILURE,
		     "the daemon's list of QPs is cut short: use the crag that came with cragd");
}

static void
add_client(struct listing *listing, struct crag_listing_client row)
{
	struct listing_client *next = &listing->clients[listing->client_count];

	if (listing->client_count && next[-1].row.id == row.id) {
		next[-1].unsettled |= memcmp(&next[-1].row.past_traffic, &row.past_traffic,
					     sizeof(row.past_traffic)) != 0;
		return;
	}
	row.name[sizeof(row.name) - 1] = '\0';
	for (char *c = row.name; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	*next = (struct listing_client){.row = row, .traffic = row.past_traffic};
	listing->client_count++;
}

static void
add_page(struct listing *listing, const struct crag_listing_reply *page, int fd)
{
	FILE *file = fdopen(fd, "r");

	if (!file)
		err(EXIT_FAILURE, "cannot read the daemon's list of QPs");
	listing->clients = grow(listing->clients, listing->client_count + page->clients,
				sizeof(*listing->clients));
	listing->qps = grow(listing->qps, listing->qp_count + page->qps, sizeof(*listing->qps));
	for (uint32_t i = 0; i < page->clients; i++) {
		struct crag_listing_client row;

		read_row(file, &row, sizeof(row));
		add_client(listing, row);
	}
	for (uint32_t i = 0; i < page->qps; i++) {
		struct crag_listing_qp *qp = &listing->qps[listing->qp_count];

		read_row(file, qp, sizeof(*qp));

		struct listing_client *client =
			(struct listing_client *)listing_client(listing, qp->client);

		if (client) {
			crag_listing_add(&client->traffic, &qp->traffic);
			listing->qp_count++;
		}
	}
	fclose(file);
}

static int
compare_qps(const void *one, const void *other)
{
	const struct crag_listing_qp *a = one, *b = other;

	if (a->qpn != b->qpn)
		return a->qpn < b->qpn ? -1 : 1;
	return (a->client > b->client) - (a->client < b->client);
}

int
listing_fetch(struct device *device, struct listing *listing)
{
	struct crag_listing_reply page = {0};

	*listing = (struct listing){0};
	do {
		struct crag_listing_cursor cursor = page.next;
		struct crag_call call = {.op = CRAG_OP_LISTING,
					 .request = &cursor,
					 .request_size = sizeof(cursor),
					 .reply = &page,
					 .reply_size = sizeof(page),
					 .expected_fds = 1};
		int status = device_call(device, &call);

		if (status)
			return status;
		add_page(listing, &page, call.reply_fds.fd[0]);
	} while (page.next.client);
	qsort(listing->qps, listing->qp_count, sizeof(*listing->qps), compare_qps);
	return 0;
}

void
listing_free(struct listing *listing)
{
	free(listing->clients);
	free(listing->qps);
	*listing = (struct listing){0};
}

static int
compare_with_client(const void *key, const void *client)
{
	uint64_t wanted = *(const uint64_t *)key;
	uint64_t found = ((const struct listing_client *)client)->row.id;

	return (wanted < found) - (wanted > found);
}

const struct listing_client *
listing_client(const struct listing *listing, uint64_t id)
{
	return bsearch(&id, listing->clients, listing->client_count, sizeof(*listing->clients),
		       compare_with_client);
}

const struct crag_listing_qp *
listing_qp(const struct listing *listing, const struct crag_listing_qp *like)
{
	return bsearch(like, listing->qps, listing->qp_count, sizeof(*listing->qps), compare_qps);
}

const char *
listing_peer(const struct crag_listing_qp *qp, char text[INET6_ADDRSTRLEN])
{
	struct in6_addr address;

	if (!qp->has_peer)
		return NULL;
	memcpy(&address, qp->peer, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return inet_ntop(AF_INET, qp->peer + 12, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, qp->peer, text, INET6_ADDRSTRLEN);
}
