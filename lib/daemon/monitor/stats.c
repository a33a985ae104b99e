/* SPDX-License-Identifier: BSD-3-Clause */
/* The JSON behind `crag stats` and `crag top`. Fields may be added, and are never removed. */
#include <stdlib.h>

#include <rte_ethdev.h>

#include "daemon/monitor/monitor.h"
#include "kernel/driver.h"

const char *const crag_counter_names[CRAG_COUNTER_END] = {
#define X(name) #name,
	CRAG_COUNTERS(X)
#undef X
};

static void
set_count(json_t *object, const char *name, uint64_t count)
{
	json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *
describe_engine(const struct crag_device *device, unsigned int index)
{
	static const enum crag_counter own[] = {CRAG_COUNTER_tx_packets, CRAG_COUNTER_tx_bytes,
						CRAG_COUNTER_rx_packets, CRAG_COUNTER_rx_bytes};
	json_t *engine = json_pack("{si si ss si ss? si}", "index", index, "lcore",
				   crag_engines_lcore(device->engines, index), "idle",
				   crag_idle_names[crag_engines_idle_mode(device->engines, index)],
				   "qps", device->objects->engine_qps[index], "wakeup",
				   crag_engines_wakeup(device->engines, index), "busy_percent",
				   crag_monitor_busy_percent(device, index));

	set_count(engine, "busy_ns", crag_engines_busy_ns(device->engines, index));
	for (size_t i = 0; i < RTE_DIM(own); i++)
		set_count(engine, crag_counter_names[own[i]],
			  device->shared.workers[index]->counters.value[own[i]]);
	return engine;
}

json_t *
crag_stats_engines(const struct crag_device *device)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < device->shared.worker_count; i++)
		json_array_append_new(list, describe_engine(device, i));
	return list;
}

static json_t *
count_device(const struct crag_device *device)
{
	json_t *counters = json_object();

	for (int i = 0; i < CRAG_COUNTER_END; i++)
		set_count(counters, crag_counter_names[i],
			  crag_engines_counter(device->engines, i));
	return counters;
}

static json_t *
count_nic(const struct crag_port *port)
{
	struct crag_nic_counters nic;
	json_t *counters = json_object();

	crag_port_count(port, &nic);
	set_count(counters, "rx_packets", nic.rx_packets);
	set_count(counters, "tx_packets", nic.tx_packets);
	set_count(counters, "rx_bytes", nic.rx_bytes);
	set_count(counters, "tx_bytes", nic.tx_bytes);
	set_count(counters, "rx_missed", nic.rx_missed);
	set_count(counters, "rx_errors", nic.rx_errors);
	set_count(counters, "tx_errors", nic.tx_errors);
	set_count(counters, "rx_no_buffer", nic.rx_no_buffer);
	return counters;
}

/* Whatever the driver counts, such as pause frames and CRC errors, under its own names. */
static json_t *
count_driver(const struct crag_port *port)
{
	int count = port->shared || port->offline ? 0 : rte_eth_xstats_get_names(port->id, NULL, 0);
	json_t *counters = json_object();

	if (count <= 0)
		return counters;

	struct rte_eth_xstat_name *names = calloc(count, sizeof(*names));
	struct rte_eth_xstat *values = calloc(count, sizeof(*values));

	if (names && values && rte_eth_xstats_get_names(port->id, names, count) == count &&
	    rte_eth_xstats_get(port->id, values, count) == count)
		for (int i = 0; i < count; i++)
			if (values[i].id < (uint64_t)count)
				set_count(counters, names[values[i].id].name, values[i].value);
	free(names);
	free(values);
	return counters;
}

int
crag_on_stats(struct crag_client_request *request)
{
	const struct crag_device *device = request->device;

	return crag_reply_json(
		request,
		json_pack("{ss ss sI so so so so}", "device", device->name, "state",
			  device->active ? "active" : "down", "monotonic_ns",
			  (json_int_t)crag_clock_ns(CLOCK_MONOTONIC), "counters",
			  count_device(device), "engines", crag_stats_engines(device), "nic",
			  count_nic(&device->port), "driver", count_driver(&device->port)));
}
