/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The three ways to a region's memory, as the control thread sets them up and ends them: see
 * abi/memory.h. Letting go of pages can take long, so the user's helper does that.
 */
#pragma once

#include "abi/memory.h"
#include "daemon/objects/private.h"

struct crag_held_region {
	struct crag_region region;
	struct crag_job release; /* which frees the region */
	struct crag_account *account;
	uint32_t charged_mappings;
	uint32_t charged_files;
	uint64_t charged_bytes; /* of mapped memory */
	struct crag_bank *bank; /* if it is pinned, for the engines or for the relay */
};

extern const struct crag_layout crag_held_region_layout;

/*
 * mapped.c and pins.c. The first of each pair may return CRAG_DEFER, and has then changed nothing.
 * The second is for a region that no engine can reach, and frees it.
 */
int crag_region_map(struct crag_client_request *request, struct crag_held_region *held);
void crag_region_unmap(struct crag_held_region *held);
int crag_region_pin(struct crag_client_request *request, struct crag_held_region *held);
void crag_region_unpin(struct crag_held_region *held, bool client_ends);
