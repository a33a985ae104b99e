/* SPDX-License-Identifier: BSD-3-Clause */
/* The JSON that `crag status` and `crag stats` show. Fields may be added, and are never removed. */
#include <arpa/inet.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "control/manager.h"

#define LISTED_QPS 1000
#define LISTED_CM_IDS 1000

static const char *
type_name(uint8_t type)
{
	switch (type) {
	case IBV_QPT_RC:
		return "RC";
	case IBV_QPT_UC:
		return "UC";
	case IBV_QPT_UD:
		return "UD";
	case IBV_QPT_RAW_PACKET:
		return "RAW_PACKET";
	case IBV_QPT_XRC_SEND:
		return "XRC_SEND";
	default:
		return "XRC_RECV";
	}
}

static json_t *
describe_qp(const struct crag_held_qp *held)
{
	char peer[CRAG_GID_TEXT_MAX];

	return json_pack("{sI ss ss si ss? sI}", "qpn", (json_int_t)held->qp.entry.number, "type",
			 type_name(held->qp.type), "state", crag_qp_state_name(held->qp.state),
			 "engine", held->qp.worker->index, "peer",
			 held->hop ? crag_gid_format(&held->peer, peer) : NULL, "peer_qpn",
			 (json_int_t)(held->hop ? held->peer_qpn : 0));
}

static json_t *
describe_client(const struct crag_client *client)
{
	const struct crag_mr_object *mr;
	const struct crag_qp_object *qp;
	json_t *qps = json_array();
	uint32_t mapped = 0;

	CRAG_OBJECT_FOREACH(mr, client, CRAG_KIND_MR)
		mapped += !!mr->region->direct;
	CRAG_OBJECT_FOREACH(qp, client, CRAG_KIND_QP)
		if (json_array_size(qps) < LISTED_QPS)
			json_array_append_new(qps, describe_qp(qp->held));
	return json_pack("{si sI ss ss s{si si} si so}", "pid", client->space.pid, "uid",
			 (json_int_t)client->uid, "name", client->name, "copy_path",
			 client->space.by_pid ? "process_vm" : "proc_mem", "regions", "mapped",
			 mapped, "copied", client->handles[CRAG_KIND_MR].count - mapped, "qp_count",
			 client->handles[CRAG_KIND_QP].count, "qps", qps);
}

/* Users see their own clients and failures; root and the daemon's user see all. */
static bool
may_see(const struct crag_client *viewer, uid_t owner)
{
	return viewer->uid == owner || viewer->uid == 0 || viewer->uid == geteuid();
}

static json_t *
list_clients(const struct crag_client *viewer)
{
	const struct crag_client *client;
	json_t *list = json_array();

	LIST_FOREACH(client, &viewer->daemon->clients, link)
		if (client->opened && may_see(viewer, client->uid))
			json_array_insert_new(list, 0, describe_client(client));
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
	return json_pack("{si ss ss ss so so ss? si si si si}", "pid", client->space.pid, "client",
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

	LIST_FOREACH(client, &viewer->daemon->clients, link)
		CRAG_OBJECT_FOREACH(id, client, CRAG_KIND_CM_ID)
			if (json_array_size(list) < LISTED_CM_IDS && may_see(viewer, client->uid))
				json_array_append_new(list, describe_cm_id(id));
	return list;
}

static json_t *
list_failures(const struct crag_client *viewer)
{
	const struct crag_daemon *daemon = viewer->daemon;
	unsigned int count = daemon->failure_count;
	json_t *list = json_array();

	for (unsigned int i = count > CRAG_KEPT_FAILURES ? count - CRAG_KEPT_FAILURES : 0;
	     i < count; i++) {
		const struct crag_failure *failure = &daemon->failures[i % CRAG_KEPT_FAILURES];

		if (may_see(viewer, failure->uid))
			json_array_append_new(
				list,
				json_pack("{sI si ss? ss ss}", "time", (json_int_t)failure->time,
					  "qpn", failure->qpn, "peer",
					  failure->peer[0] ? failure->peer : NULL, "client",
					  failure->client, "reason", failure->reason));
	}
	return list;
}

static json_t *
list_gids(const struct crag_daemon *daemon)
{
	json_t *list = json_array();
	char text[CRAG_GID_TEXT_MAX];

	for (unsigned int i = 0; i < CRAG_MAX_GIDS; i++) {
		const struct crag_net_gid *entry = crag_net_gid(daemon->net, i);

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
list_engines(const struct crag_daemon *daemon)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < daemon->shared.worker_count; i++)
		json_array_append_new(
			list, json_pack("{si si ss si ss?}", "index", i, "lcore",
					crag_engines_lcore(daemon->engines, i), "idle",
					crag_idle_names[crag_engines_idle_mode(daemon->engines, i)],
					"qps", daemon->engine_qps[i], "wakeup",
					crag_engines_wakeup(daemon->engines, i)));
	return list;
}

static json_t *
count_objects(const struct crag_daemon *daemon)
{
	json_t *counts = json_object();

	for (int kind = CRAG_KIND_NONE + 1; kind < CRAG_KIND_END; kind++)
		json_object_set_new(counts, crag_object_types[kind]->key,
				    json_integer(daemon->objects[kind]));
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
	return json_pack("{ss ss ss ss ss ss ss ss ss}", "ipv4_checksum", by(port->ipv4_checksum),
			 "rss", by(port->rss), "mac_filter", by(crag_port_filters(port)),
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
describe_port(const struct crag_daemon *daemon)
{
	const struct crag_port *port = &daemon->port;
	const uint8_t *mac = port->mac;

	json_t *described =
		json_pack("{ss ss ss so si si si ss}", "name", port->name, "driver", port->driver,
			  "state", daemon->active ? "active" : "down", "mac",
			  json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
				       mac[3], mac[4], mac[5]),
			  "link_mtu", crag_link_mtu(daemon), "roce_mtu", (int)daemon->shared.mtu,
			  "queues", port->queues, "ipv4_checksum", by(port->ipv4_checksum));

	json_object_update_new(
		described, json_pack("{so ss ss so so}", "offloads", describe_offloads(port),
				     "pause", port->pause, "pfc", port->pfc, "numa_node",
				     port->socket < 0 ? json_null() : json_integer(port->socket),
				     "members", list_members(port)));
	return described;
}

/* A file, since the text has no bound and the daemon must not wait for its reader. */
static int
reply_with(struct crag_request *request, json_t *document)
{
	char *text = document ? json_dumps(document, JSON_COMPACT) : NULL;
	int fd = text ? memfd_create("crag-report", MFD_CLOEXEC) : -1;
	int err = -ENOMEM;

	if (fd >= 0) {
		request->reply_fds.fd[request->reply_fds.count++] = fd;
		if (pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text))
			err = 0;
	}
	free(text);
	json_decref(document);
	return err;
}

int
crag_on_status(struct crag_request *request)
{
	struct crag_daemon *daemon = request->daemon;
	const struct rte_mempool *pool = daemon->port.pool;
	uint64_t guid = crag_link_guid(daemon);

	crag_events_deliver(daemon);
	return reply_with(
		request,
		json_pack("{ss ss si so sb ss so so so so s{si si} so so so}", "device",
			  daemon->name, "version", CRAG_VERSION, "pid", getpid(), "guid",
			  json_sprintf("%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48),
				       (uint16_t)(guid >> 32), (uint16_t)(guid >> 16),
				       (uint16_t)guid),
			  "hugepages", rte_eal_has_hugepages(), "icrc", crag_icrc.name, "port",
			  describe_port(daemon), "gids", list_gids(daemon), "engines",
			  list_engines(daemon), "objects", count_objects(daemon), "buffers",
			  "total", pool->size, "free", rte_mempool_avail_count(pool), "clients",
			  list_clients(request->client), "cm_ids", list_cm_ids(request->client),
			  "failures", list_failures(request->client)));
}

int
crag_on_stats(struct crag_request *request)
{
	static const char *const names[] = {
#define X(name) #name,
		CRAG_COUNTERS(X)
#undef X
	};
	const struct crag_daemon *daemon = request->daemon;
	json_t *counters = json_object();
	struct rte_eth_stats nic = {0};

	for (int i = 0; i < CRAG_COUNTER_END; i++)
		json_object_set_new(
			counters, names[i],
			json_integer((json_int_t)crag_engines_counter(daemon->engines, i)));
	rte_eth_stats_get(daemon->port.id, &nic);
	return reply_with(
		request,
		json_pack("{ss so s{sI sI sI sI sI sI sI sI}}", "device", daemon->name, "counters",
			  counters, "nic", "rx_packets", (json_int_t)nic.ipackets, "tx_packets",
			  (json_int_t)nic.opackets, "rx_bytes", (json_int_t)nic.ibytes, "tx_bytes",
			  (json_int_t)nic.obytes, "rx_missed", (json_int_t)nic.imissed, "rx_errors",
			  (json_int_t)nic.ierrors, "tx_errors", (json_int_t)nic.oerrors,
			  "rx_no_buffer", (json_int_t)nic.rx_nombuf));
}
