/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/memory/parts.h"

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
