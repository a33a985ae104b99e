/* SPDX-License-Identifier: BSD-3-Clause */
/* The JSON that `crag status` shows. Fields may be added, and are never removed. */
#include <arpa/inet.h>
#include <malloc.h>

#include <rte_ethdev.h>

#include "daemon/cm/manager.h"
#include "daemon/monitor/monitor.h"

/* The control thread serves nobody else meanwhile, so these bound it. `crag qps` lists all. */
#define LISTED_CLIENTS 500u
#define LISTED_QPS 2000 /* in equal shares, of which none is more than half */
#define LISTED_USERS 500
#define LISTED_CM_IDS 1000

static json_t *
describe_qp(const struct crag_held_qp *held)
{
	char peer[CRAG_GID_TEXT_MAX];

	return json_pack("{sI ss ss si ss? sI}", "qpn", (json_int_t)held->qp.entry.number, "type",
			 crag_qp_type_name(held->qp.type), "state",
			 crag_qp_state_name(held->qp.state), "engine", held->qp.worker->index,
			 "peer", held->hop ? crag_gid_format(&held->peer, peer) : NULL, "peer_qpn",
			 (json_int_t)(held->hop ? held->peer_qpn : 0));
}

static json_t *
describe_client(const struct crag_client *client, unsigned int most_qps)
{
	const struct crag_qp_object *qp;
	json_t *qps = json_array();

	CRAG_OBJECT_FOREACH(qp, client, CRAG_KIND_QP) {
		if (json_array_size(qps) == most_qps)
			break;
		json_array_append_new(qps, describe_qp(qp->held));
	}
	return json_pack("{si sI ss ss s{si si si si} si so}", "pid", client->pid, "uid",
			 (json_int_t)client->uid, "name", client->name, "copy_path",
			 client->regions.relayed ? "relayed" : "pinned", "regions", "mapped",
			 client->regions.mapped, "copied",
			 client->regions.pinned + client->regions.relayed, "pinned",
			 client->regions.pinned, "relayed", client->regions.relayed, "qp_count",
			 client->handles[CRAG_KIND_QP].count, "qps", qps);
}

static bool
is_listed(const struct crag_client *viewer, const struct crag_client *client)
{
	return client->opened && crag_may_see(viewer, client->uid);
}

static unsigned int
count_clients(const struct crag_client *viewer)
{
	const struct crag_client *client;
	unsigned int count = 0;

	LIST_FOREACH(client, &viewer->device->sessions->clients, link)
		count += is_listed(viewer, client);
	return count;
}

/* The newest of the `count` that there are, in the order in which they came. */
static json_t *
list_clients(const struct crag_client *viewer, unsigned int count)
{
	unsigned int listed = RTE_MIN(count, LISTED_CLIENTS);
	unsigned int share = LISTED_QPS / RTE_MAX(listed, 2u);
	const struct crag_client *client;
	json_t *list = json_array();

	LIST_FOREACH(client, &viewer->device->sessions->clients, link)
		if (json_array_size(list) < listed && is_listed(viewer, client))
			json_array_insert_new(list, 0, describe_client(client, share));
	return list;
}

static json_t *
describe_address(const union crag_cm_address *address)
{
	int family = address->any.sa_family;
	char text[INET6_ADDRSTRLEN];

	if (!inet_ntop(family,
		       family == AF_INET ? (const void *)&address->v4.sin_addr
					 : &address->v6.sin6_addr,
		       text, sizeof(text)))
		return json_null();
	return json_pack("{ss si}", "address", text, "port", ntohs(address->v4.sin_port));
}

static json_t *
describe_cm_id(const struct crag_cm_id_object *id)
{
	const struct crag_client *client = id->object.client;
	struct crag_cm_summary summary = crag_cm_summarize(id->id);
	struct crag_cm_info info;

	crag_cm_query(id->id, &info);
	return json_pack("{si ss ss ss so so ss? si si si si}", "pid", client->pid, "client",
			 client->name, "port_space", summary.port_space, "state", summary.state,
			 "source", describe_address(&info.source), "destination",
			 describe_address(&info.destination), "type",
			 !(info.flags & CRAG_CM_HAS_DEVICE) ? NULL
			 : info.flags & CRAG_CM_ROCE_V1	    ? "v1"
							    : "v2",
			 "traffic_class", info.traffic_class, "sl", info.sl, "qpn", summary.qpn,
			 "peer_qpn", summary.peer_qpn);
}

static json_t *
list_cm_ids(const struct crag_client *viewer)
{
	const struct crag_client *client;
	const struct crag_cm_id_object *id;
	json_t *list = json_array();

	LIST_FOREACH(client, &viewer->device->sessions->clients, link) {
		if (!crag_may_see(viewer, client->uid))
			continue;
		CRAG_OBJECT_FOREACH(id, client, CRAG_KIND_CM_ID) {
			if (json_array_size(list) == LISTED_CM_IDS)
				return list;
			json_array_append_new(list, describe_cm_id(id));
		}
	}
	return list;
}

static json_t *
list_failures(const struct crag_client *viewer)
{
	const struct crag_device *device = viewer->device;
	unsigned int count = device->objects->failure_count;
	json_t *list = json_array();

	for (unsigned int i = count > CRAG_KEPT_FAILURES ? count - CRAG_KEPT_FAILURES : 0;
	     i < count; i++) {
		const struct crag_failure *failure =
			&device->objects->failures[i % CRAG_KEPT_FAILURES];

		if (crag_may_see(viewer, failure->uid))
			json_array_append_new(
				list, json_pack("{sI si ss? ss si ss}", "time",
						(json_int_t)failure->time, "qpn", failure->qpn,
						"peer", failure->peer[0] ? failure->peer : NULL,
						"client", failure->client, "pid", failure->pid,
						"reason", failure->reason));
	}
	return list;
}

static json_t *
describe_quotas(const struct crag_account *account)
{
	json_t *quotas = json_object();

	for (enum crag_quota quota = 0; quota < CRAG_QUOTA_END; quota++) {
		const struct crag_allowance *each = &account->quota[quota];

		if (each->used && crag_quota_types[quota].name)
			json_object_set_new(
				quotas, crag_quota_types[quota].name,
				json_pack("{sI so}", "used", (json_int_t)each->used, "limit",
					  each->limit > INT64_MAX
						  ? json_null()
						  : json_integer((json_int_t)each->limit)));
	}
	return quotas;
}

static json_t *
list_users(const struct crag_client *viewer)
{
	const struct crag_account *account;
	json_t *list = json_array();

	LIST_FOREACH(account, &viewer->device->sessions->accounts, link)
		if (json_array_size(list) < LISTED_USERS && crag_may_see(viewer, account->uid) &&
		    !crag_is_administrator(account->uid))
			json_array_append_new(list,
					      json_pack("{sI so}", "uid", (json_int_t)account->uid,
							"quotas", describe_quotas(account)));
	return list;
}

static json_t *
list_gids(const struct crag_device *device)
{
	json_t *list = json_array();
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < CRAG_MAX_GIDS; i++) {
		const struct crag_net_gid *entry = crag_net_gid(device->net, i);

		if (entry)
			json_array_append_new(list,
					      json_pack("{si ss ss so}", "index", i, "address",
							crag_gid_format(&entry->gid, text), "type",
							entry->roce_v1 ? "v1" : "v2", "vlan",
							entry->vlan == CRAG_NO_VLAN
								? json_null()
								: json_integer(entry->vlan)));
	}
	return list;
}

static json_t *
count_objects(const struct crag_device *device)
{
	json_t *counts = json_object();

	for (int kind = CRAG_KIND_NONE + 1; kind < CRAG_KIND_END; kind++)
		json_object_set_new(counts, crag_object_type(device, kind)->key,
				    json_integer(device->sessions->object_counts[kind]));
	return counts;
}

static const char *
by(bool nic)
{
	return nic ? "nic" : "software";
}

/* Who does each job that a NIC might. */
static json_t *
describe_offloads(const struct crag_port *port)
{
	return json_pack("{ss ss ss ss ss ss ss ss ss}", "ipv4_checksum", by(false), "rss",
			 by(port->rss), "mac_filter", by(crag_port_filters(port)),
			 "multicast_filter", by(false), "vlan", by(false), "icrc", by(false),
			 "large_send", by(port->tso_buffers), "tx_checksums",
			 by(port->tx_checksums), "rx_checksums", by(port->rx_checksums));
}

static json_t *
list_members(const struct crag_port *port)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < port->member_count; i++)
		json_array_append_new(list,
				      json_pack("{ss ss}", "name", port->members[i].name, "state",
						!crag_port_link(&port->members[i]).up ? "down"
						: i == port->active_member	      ? "active"
										      : "standby"));
	return list;
}

static json_t *
describe_port(const struct crag_device *device)
{
	const struct crag_port *port = &device->port;
	const uint8_t *mac = port->mac;

	json_t *described =
		json_pack("{ss ss ss so si si si ss}", "name", port->name, "driver", port->driver,
			  "state", device->active ? "active" : "down", "mac",
			  json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				       mac[3], mac[4], mac[5]),
			  "link_mtu", crag_link_mtu(device), "roce_mtu", (int)device->shared.mtu,
			  "queues", port->queues, "ipv4_checksum", by(false));

	json_object_update_new(
		described, json_pack("{so ss ss so so}", "offloads", describe_offloads(port),
				     "pause", port->pause, "pfc", port->pfc, "numa_node",
				     port->socket < 0 ? json_null() : json_integer(port->socket),
				     "members", list_members(port)));
	return described;
}

/* malloc walks all its free chunks for this, and a user could make them a million. */
static json_t *
measure_heap(const struct crag_client *viewer)
{
	if (!crag_is_administrator(viewer->uid))
		return json_null();

	struct mallinfo2 heap = mallinfo2();

	return json_integer((json_int_t)heap.uordblks + (json_int_t)heap.hblkhd);
}

int
crag_on_status(struct crag_client_request *request)
{
	struct crag_device *device = request->device;
	const struct crag_client *viewer = request->client;
	const struct rte_mempool *pool = device->port.pool;
	uint64_t guid = crag_link_guid(device);
	unsigned int clients = count_clients(viewer);

	crag_events_deliver(device);

	json_t *status = json_pack(
		"{ss ss si so sb ss so so so so s{si si}}", "device", device->name, "version",
		CRAG_VERSION, "pid", getpid(), "guid",
		json_sprintf("%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48), (uint16_t)(guid >> 32),
			     (uint16_t)(guid >> 16), (uint16_t)guid),
		"hugepages", rte_eal_has_hugepages(), "icrc", crag_icrc.name, "port",
		describe_port(device), "gids", list_gids(device), "engines",
		crag_stats_engines(device), "objects", count_objects(device), "buffers", "total",
		pool->size, "free", rte_mempool_avail_count(pool));

	json_object_set_new(status, "heap_bytes", measure_heap(viewer));
	json_object_set_new(status, "capture", crag_capture_describe(device));
	json_object_set_new(status, "client_count", json_integer(clients));
	json_object_set_new(status, "clients", list_clients(viewer, clients));
	json_object_set_new(status, "cm_ids", list_cm_ids(viewer));
	json_object_set_new(status, "users", list_users(viewer));
	json_object_set_new(status, "failures", list_failures(viewer));
	return crag_reply_json(request, status);
}
