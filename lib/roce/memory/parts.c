/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/parts.h"

#include <sys/param.h>

#include "roce/memory/access.h"

struct crag_span
crag_parts_find(const struct crag_part *parts, uint64_t offset, uint64_t length)
{
	static _Thread_local struct crag_part copy[CRAG_MAX_SGE];
	static _Thread_local struct crag_region joined;

	for (; offset >= parts->length; parts++)
		offset -= parts->length;

	struct crag_part first = {{parts->span.region, parts->span.offset + offset},
				  parts->length - offset};

	if (length <= first.length)
		return first.span;
	copy[0] = first;
	for (uint64_t i = 1, found = first.length; found < length; found += parts[i++].length)
		copy[i] = parts[i];
	joined.parts = copy;
	return (struct crag_span){&joined, 0};
}

void
crag_parts_load(struct crag_copier *copier, const struct crag_part *parts, uint8_t *to,
		uint32_t length, const struct crag_fault_target *on_fault)
{
	for (uint32_t done = 0, size; done < length; done += size, parts++) {
		size = MIN(parts->length, length - done);
		crag_span_load(copier, parts->span, to + done, size, on_fault);
	}
}

void
crag_parts_store(struct crag_copier *copier, const struct crag_part *parts, const uint8_t *from,
		 uint32_t length, bool last, const struct crag_fault_target *on_fault)
{
	for (uint32_t done = 0, size; done < length; done += size, parts++) {
		size = MIN(parts->length, length - done);
		crag_span_store(copier, parts->span, from + done, size,
				last && done + size == length, on_fault);
	}
}
