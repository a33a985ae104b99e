/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists every client and QP with its traffic, a page to a request, so that others wait for one. */
#include <stdlib.h>

#include "daemon/monitor/monitor.h"

#define PAGE_CLIENTS 256
#define PAGE_QPS 4096

struct page {
	struct crag_listing_client clients[PAGE_CLIENTS];
	struct crag_listing_qp qps[PAGE_QPS];
};

static struct crag_listing_client
client_row(const struct crag_client *client)
{
	struct crag_listing_client row = {
		.id = client->id,
		.past_traffic = client->past_traffic,
		.pid = client->pid,
		.uid = client->uid,
		.qps = client->handles[CRAG_KIND_QP].count,
		.mapped_regions = client->regions.mapped,
		.copied_regions = client->regions.pinned + client->regions.relayed,
	};

	snprintf(row.name, sizeof(row.name), "%s", client->name);
	return row;
}

static struct crag_listing_qp
qp_row(const struct crag_client *client, const struct crag_held_qp *held)
{
	struct crag_listing_qp row = {
		.client = client->id,
		.traffic = crag_qp_traffic(&held->qp),
		.held_packets = held->qp.held,
		.resent_packets = held->qp.resent,
		.selective = held->qp.agreed,
		.qpn = held->qp.entry.number,
		.type = held->qp.type,
		.state = held->qp.state,
		.engine = held->qp.worker->index,
		.has_peer = !!held->hop,
	};

	if (held->hop) {
		memcpy(row.peer, held->peer.raw, sizeof(row.peer));
		row.peer_qpn = held->peer_qpn;
	}
	return row;
}

/* Returns false, with the reply's cursor set, if the page is full before the client is done. */
static bool
add_client(struct page *page, struct crag_listing_reply *reply, const struct crag_client *client,
	   uint32_t slot)
{
	const struct crag_handles *handles = &client->handles[CRAG_KIND_QP];

	/* One that fits in a page is not split, so that its QPs and its `past_traffic` agree. */
	if (reply->clients == PAGE_CLIENTS ||
	    (reply->qps && handles->count > PAGE_QPS - reply->qps)) {
		reply->next = (struct crag_listing_cursor){.client = client->id};
		return false;
	}
	page->clients[reply->clients++] = client_row(client);
	for (; slot < handles->used; slot++) {
		const struct crag_qp_object *qp = (void *)handles->slots[slot].object;

		if (qp && reply->qps == PAGE_QPS) {
			reply->next = (struct crag_listing_cursor){client->id, slot, 0};
			return false;
		}
		if (qp)
			page->qps[reply->qps++] = qp_row(client, qp->held);
	}
	return true;
}

int
crag_on_listing(struct crag_client_request *request)
{
	const struct crag_listing_cursor *from = request->body;
	struct crag_listing_reply *reply = request->reply;
	struct page *page = malloc(sizeof(*page));
	const struct crag_client *client;

	if (!page)
		return crag_refuse(request, -ENOMEM, "the daemon is out of memory");
	/* The newest client leads the list. */
	LIST_FOREACH(client, &request->device->sessions->clients, link)
		if ((!from->client || client->id <= from->client) && client->opened &&
		    crag_may_see(request->client, client->uid) &&
		    !add_client(page, reply, client, client->id == from->client ? from->slot : 0))
			break;

	const struct iovec parts[] = {{page->clients, reply->clients * sizeof(*page->clients)},
				      {page->qps, reply->qps * sizeof(*page->qps)}};
	int err = crag_reply_file(request, parts, 2);

	free(page);
	return err;
}
