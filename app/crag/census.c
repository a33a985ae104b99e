/* SPDX-License-Identifier: BSD-3-Clause */
#include "census.h"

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
		err(EXIT_FAILURE, "cannot hold the list of QPs");
	return array;
}

static void
read_row(FILE *file, void *row, size_t size)
{
	if (fread(row, size, 1, file) != 1)
		errx(EXIT_FAILURE, "the daemon's list of QPs is cut short");
}

static void
add_client(struct census *census, struct crag_census_client row)
{
	struct census_client *next = &census->clients[census->client_count];

	if (census->client_count && next[-1].row.id == row.id) {
		next[-1].unsettled |=
			memcmp(&next[-1].row.departed, &row.departed, sizeof(row.departed)) != 0;
		return;
	}
	row.name[sizeof(row.name) - 1] = '\0';
	for (char *c = row.name; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	*next = (struct census_client){.row = row, .traffic = row.departed};
	census->client_count++;
}

static void
add_page(struct census *census, const struct crag_census_reply *page, int fd)
{
	FILE *file = fdopen(fd, "r");

	if (!file)
		err(EXIT_FAILURE, "cannot read the daemon's list of QPs");
	census->clients = grow(census->clients, census->client_count + page->clients,
			       sizeof(*census->clients));
	census->qps = grow(census->qps, census->qp_count + page->qps, sizeof(*census->qps));
	for (uint32_t i = 0; i < page->clients; i++) {
		struct crag_census_client row;

		read_row(file, &row, sizeof(row));
		add_client(census, row);
	}
	for (uint32_t i = 0; i < page->qps; i++) {
		struct crag_census_qp *qp = &census->qps[census->qp_count];

		read_row(file, qp, sizeof(*qp));

		struct census_client *client =
			(struct census_client *)census_client(census, qp->client);

		if (client) {
			crag_census_add(&client->traffic, &qp->traffic);
			census->qp_count++;
		}
	}
	fclose(file);
}

static int
compare_qps(const void *one, const void *other)
{
	const struct crag_census_qp *a = one, *b = other;

	if (a->qpn != b->qpn)
		return a->qpn < b->qpn ? -1 : 1;
	return (a->client > b->client) - (a->client < b->client);
}

int
census_take(struct device *device, struct census *census)
{
	struct crag_census_reply page = {0};

	*census = (struct census){0};
	do {
		struct crag_census_cursor cursor = page.next;
		struct crag_call call = {.op = CRAG_OP_CENSUS,
					 .request = &cursor,
					 .request_size = sizeof(cursor),
					 .reply = &page,
					 .reply_size = sizeof(page),
					 .expected_fds = 1};
		int status = device_call(device, &call);

		if (status)
			return status;
		add_page(census, &page, call.reply_fds.fd[0]);
	} while (page.next.client);
	qsort(census->qps, census->qp_count, sizeof(*census->qps), compare_qps);
	return 0;
}

void
census_free(struct census *census)
{
	free(census->clients);
	free(census->qps);
	*census = (struct census){0};
}

static int
compare_with_client(const void *key, const void *client)
{
	uint64_t wanted = *(const uint64_t *)key;
	uint64_t found = ((const struct census_client *)client)->row.id;

	return (wanted < found) - (wanted > found);
}

const struct census_client *
census_client(const struct census *census, uint64_t id)
{
	return bsearch(&id, census->clients, census->client_count, sizeof(*census->clients),
		       compare_with_client);
}

const struct crag_census_qp *
census_qp(const struct census *census, const struct crag_census_qp *like)
{
	return bsearch(like, census->qps, census->qp_count, sizeof(*census->qps), compare_qps);
}

const char *
census_peer(const struct crag_census_qp *qp, char text[INET6_ADDRSTRLEN])
{
	struct in6_addr address;

	if (!qp->has_peer)
		return NULL;
	memcpy(&address, qp->peer, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return inet_ntop(AF_INET, qp->peer + 12, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, qp->peer, text, INET6_ADDRSTRLEN);
}
