/* SPDX-License-Identifier: BSD-3-Clause */
/* An end's device, and its path to the other. */
#include "end.h"

#include <errno.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/log.h"

#define LINK_PATIENCE_MS 20000

struct greeting {
	union ibv_gid gid;
	uint32_t mtu;
	uint32_t reserved;
};

bool
perf_failed(const char *what)
{
	crag_log("cannot %s: %s", what, strerror(errno));
	return false;
}

/*
 * Changes the user that the daemon sees at the other end of this thread's new sockets. It is the
 * bare system call, since libc would change the daemon's threads too. Files stay root's to open.
 */
static bool
act_as(uid_t user)
{
	if (getuid() || syscall(SYS_setresuid, -1, user, -1)) {
		crag_log("cannot act as another user: run as root, or without --user");
		return false;
	}
	setfsuid(0);
	prctl(PR_SET_DUMPABLE, 1);
	return true;
}

static bool
open_device(struct perf_end *end)
{
	const char *name = end->options->device;
	struct ibv_device **list = ibv_get_device_list(NULL);
	int i = 0;

	while (list && list[i] && strcmp(ibv_get_device_name(list[i]), name) != 0)
		i++;
	if (!list || !list[i])
		crag_log("there is no device %s: check that cragd runs, and see crag devices",
			 name);
	else if (!(end->context = ibv_open_device(list[i])))
		perf_failed("open the device");
	if (list)
		ibv_free_device_list(list);
	return end->context;
}

bool
perf_end_open(struct perf_end *end)
{
	uid_t user = end->options->user;
	bool own = user == (uid_t)-1;
	struct ibv_port_attr port;

	if (!(own || act_as(user)) || !open_device(end) || !(own || act_as(0)))
		return false;
	end->pd = ibv_alloc_pd(end->context);
	if (!end->pd)
		return perf_failed("allocate a PD");
	for (int ms = 0; ms < LINK_PATIENCE_MS; ms++) {
		if (!ibv_query_port(end->context, 1, &port) && port.state == IBV_PORT_ACTIVE)
			return true;
		usleep(1000);
	}
	crag_log("the link of %s did not come up: check the cable, and that the other end runs",
		 end->options->device);
	return false;
}

static bool
choose_gid(const struct perf_end *end, struct ibv_gid_entry *entry)
{
	const struct perf_options *options = end->options;
	bool named = options->gid != PERF_ANY_GID;
	char text[CRAG_GID_TEXT_MAX];
	struct crag_gid own;
	bool by_tcp = perf_peer_address(&end->peer, &own);

	for (uint32_t i = 0; i < CRAG_MAX_GIDS; i++)
		if ((!named || i == options->gid) &&
		    !ibv_query_gid_ex(end->context, 1, i, entry, 0) &&
		    (named || (entry->gid_type == IBV_GID_TYPE_ROCE_V2 &&
			       (!by_tcp || !memcmp(&entry->gid, &own, sizeof(own))))))
			return true;
	if (named)
		crag_log("%s has no GID %u: see crag status", options->device, options->gid);
	else if (by_tcp)
		crag_log("%s is not an address of %s: use one of the device's addresses, or give "
			 "--gid",
			 crag_gid_format(&own, text), options->device);
	else
		crag_log("%s has no address: give it one with --address, or with ip address add",
			 options->device);
	return false;
}

static bool
find_path(struct perf_end *end)
{
	struct greeting mine = {0}, theirs;
	struct ibv_gid_entry entry;
	struct ibv_port_attr port;

	if (!choose_gid(end, &entry))
		return false;
	errno = ibv_query_port(end->context, 1, &port);
	if (errno)
		return perf_failed("query the port");
	mine.gid = entry.gid;
	mine.mtu = port.active_mtu;
	if (!perf_peer_swap(&end->peer, &mine, &theirs, sizeof(mine)))
		return false;
	end->shares_gid = !memcmp(&mine.gid, &theirs.gid, sizeof(mine.gid));
	end->path = (struct ibv_qp_attr){
		.path_mtu = RTE_MIN(mine.mtu, theirs.mtu),
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.ah_attr = {.grh = {.dgid = theirs.gid,
				    .sgid_index = entry.gid_index,
				    .hop_limit = 64},
			    .is_global = 1,
			    .port_num = 1},
		.min_rnr_timer = 1,
		.port_num = 1,
		.timeout = 16,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	return true;
}

bool
perf_end_prepare(struct perf_end *end)
{
	const struct perf_test *test = &end->test;

	end->flow.op = test->op;
	end->flow.size = test->size;
	end->flow.depth = test->depth;
	end->flow.batch = test->batch;
	end->bulk.op = PERF_WRITE;
	end->bulk.size = test->bulk;
	return find_path(end) && perf_flow_prepare(&end->flow, end, test->qps) &&
	       (!test->bulk || perf_flow_prepare(&end->bulk, end, 1));
}

void
perf_end_clear(struct perf_end *end)
{
	perf_qps_destroy(&end->idle);
	perf_flow_clear(&end->flow);
	perf_flow_clear(&end->bulk);
}

void
perf_end_close(struct perf_end *end)
{
	perf_end_clear(end);
	if (end->pd)
		ibv_dealloc_pd(end->pd);
	if (end->context)
		ibv_close_device(end->context);
	end->pd = NULL;
	end->context = NULL;
}
