/* SPDX-License-Identifier: BSD-3-Clause */
/* Records the accesses that must wait for a relay. relay.c carries them out. */
#include <stdlib.h>

#include "roce/memory/relay.h"

static struct crag_access *
defer(struct crag_copier *copier, struct crag_span span, enum crag_access_kind kind,
      uint32_t length, size_t room, const struct crag_fault_target *on_fault)
{
	struct crag_access *access = malloc(sizeof(*access) + room);

	if (!access) {
		crag_fault_report(on_fault);
		return NULL;
	}
	*access = (struct crag_access){.serial = span.region->serial,
				       .offset = span.offset,
				       .key = span.region->key,
				       .length = length,
				       .kind = kind,
				       .on_fault = *on_fault};
	if (STAILQ_EMPTY(&copier->deferred))
		STAILQ_INIT(&copier->deferred);
	STAILQ_INSERT_TAIL(&copier->deferred, access, link);
	copier->deferring = true;
	return access;
}

void
crag_defer_load(struct crag_copier *copier, struct crag_span span, void *to, uint32_t length,
		const struct crag_fault_target *on_fault)
{
	struct crag_access *access = defer(copier, span, CRAG_ACCESS_LOAD, length, 0, on_fault);

	if (access)
		access->to = to;
}

void
crag_defer_store(struct crag_copier *copier, struct crag_span span, const uint8_t *from,
		 uint32_t length, bool last, const struct crag_fault_target *on_fault)
{
	struct crag_access *access =
		defer(copier, span, CRAG_ACCESS_STORE, length, length, on_fault);

	if (access) {
		access->last = last;
		memcpy(access->bytes, from, length);
	}
}

void
crag_defer_atomic(struct crag_copier *copier, struct crag_span span,
		  const struct crag_atomic *atomic, const struct crag_fault_target *on_fault)
{
	struct crag_access *access = defer(copier, span, CRAG_ACCESS_ATOMIC, sizeof(uint64_t),
					   sizeof(*atomic), on_fault);

	if (access)
		memcpy(access->bytes, atomic, sizeof(*atomic));
}
