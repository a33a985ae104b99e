/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory. This process stands in for the client, and a host for its one domain. */
#include <sys/mman.h>
#include <unistd.h>

#include "sim.h"

static void
release_buffer(void *memory)
{
	struct sim_buffer *buffer = memory;

	crag_mapping_close(&buffer->region.mapping);
	munmap(buffer->bytes, buffer->length);
	close(buffer->file);
}

static uint32_t
publish_key(struct sim_host *host, struct crag_keyed *keyed)
{
	keyed->pd = host;
	sim_equal(crag_table_reserve(&host->shared.keys, &keyed->entry), 0);
	crag_table_publish(&host->shared.keys, &keyed->entry);
	return keyed->entry.number << CRAG_KEY_SHIFT | sim_below(256);
}

struct sim_buffer *
sim_buffer(struct sim_host *host, enum sim_way way, size_t length)
{
	struct sim_buffer *buffer = sim_alloc(sizeof(*buffer), release_buffer);
	struct crag_region *region = &buffer->region;

	buffer->host = host;
	buffer->length = length;
	buffer->file = memfd_create("sim", MFD_CLOEXEC);
	sim_check(buffer->file >= 0 && !ftruncate(buffer->file, length));
	buffer->bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			     buffer->file, 0);
	sim_check(buffer->bytes != MAP_FAILED);
	sim_fill(buffer->bytes, length);
	buffer->model = memcpy(sim_alloc(length, NULL), buffer->bytes, length);

	region->access = IBV_ACCESS_LOCAL_WRITE | CRAG_ACCESS_REMOTE | IBV_ACCESS_MW_BIND;
	region->iova = region->addr = (uintptr_t)buffer->bytes;
	region->length = length;
	region->space = &host->space;
	if (way == SIM_MAPPED) {
		crag_mappings_prepare();
		region->direct = crag_mapping_open(&region->mapping, buffer->file, 0, length, true);
		sim_check(region->direct);
	} else if (way == SIM_RELAYED || !sim_pin(buffer)) {
		sim_open_relay(host);
	}
	region->key = publish_key(host, &region->keyed);
	return buffer;
}

struct crag_sge
sim_piece(const struct sim_buffer *buffer, size_t offset, uint32_t length)
{
	sim_check(offset + length <= buffer->length);
	return (struct crag_sge){buffer->region.iova + offset, length, buffer->region.key};
}

void
sim_buffer_check(const struct sim_buffer *buffer, size_t offset, size_t length)
{
	if (!memcmp(buffer->bytes + offset, buffer->model + offset, length))
		return;
	for (size_t at = offset; at < offset + length; at++)
		sim_assert(buffer->bytes[at] == buffer->model[at],
			   "byte %zu of the %zu at %zu is %#x, not %#x", at - offset, length,
			   offset, buffer->bytes[at], buffer->model[at]);
}

/* Unlike munmap, this leaves no hole that a later allocation could fill. */
void
sim_buffer_cut(struct sim_buffer *buffer, size_t offset)
{
	sim_equal(ftruncate(buffer->file, offset), 0);
}

struct crag_window *
sim_window(struct sim_buffer *buffer, uint32_t qpn)
{
	struct crag_window *window = sim_alloc(sizeof(*window), NULL);

	window->keyed.is_window = true;
	window->type = IBV_MW_TYPE_2;
	window->key = publish_key(buffer->host, &window->keyed);

	struct crag_bind bind = {
		.key = window->key,
		.new_key = window->key,
		.region_key = buffer->region.key,
		.access = CRAG_ACCESS_REMOTE,
		.type = IBV_MW_TYPE_2,
		.addr = buffer->region.iova,
		.length = buffer->length,
	};

	sim_check(crag_window_bind(&buffer->host->shared.keys,
				   &(struct crag_accessor){buffer->host, qpn}, &bind));
	return window;
}
