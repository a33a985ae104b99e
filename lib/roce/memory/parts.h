/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ranges that lie in several regions, as those of a window that is bound to a list. Such a range
 * passes for a region that the daemon does not map, so the paths of ordinary regions need not know
 * of it. Engines call these.
 */
#pragma once

#include "roce/memory/keys.h"

/*
 * The span of a range within a list. If the range crosses parts, the span's region has `parts`: a
 * copy, which a later bind cannot change, and which lasts until this thread's next call.
 */
struct crag_span crag_parts_find(const struct crag_part *parts, uint64_t offset, uint64_t length);
