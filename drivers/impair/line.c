/* SPDX-License-Identifier: BSD-3-Clause */
/* Each path is a queue, so only their heads are ever compared, however many frames wait. */
#include "impair/line.h"

#include <rte_mbuf.h>
#include <stdlib.h>
#include <sys/queue.h>

#define NEVER UINT64_MAX

struct entry {
	STAILQ_ENTRY(entry) next;
	struct rte_mbuf *frame;
	uint64_t due;
};

STAILQ_HEAD(entries, entry);

struct path {
	uint64_t due; /* of its first frame, or NEVER */
	struct entries entries;
};

struct crag_impair_line {
	struct entry *storage;
	struct entries unused;
	struct path *earliest;
	unsigned int path_count;
	struct path paths[];
};

struct crag_impair_line *
crag_impair_line_new(unsigned int paths, unsigned int limit)
{
	struct crag_impair_line *line = calloc(1, sizeof(*line) + paths * sizeof(*line->paths));

	if (!line || !(line->storage = calloc(limit, sizeof(*line->storage)))) {
		free(line);
		return NULL;
	}
	STAILQ_INIT(&line->unused);
	for (unsigned int i = 0; i < limit; i++)
		STAILQ_INSERT_TAIL(&line->unused, &line->storage[i], next);
	for (unsigned int i = 0; i < paths; i++) {
		line->paths[i].due = NEVER;
		STAILQ_INIT(&line->paths[i].entries);
	}
	line->path_count = paths;
	line->earliest = line->paths;
	return line;
}

void
crag_impair_line_free(struct crag_impair_line *line)
{
	struct rte_mbuf *frame;

	while (crag_impair_line_take(line, &frame, 1, NEVER - 1))
		rte_pktmbuf_free(frame);
	free(line->storage);
	free(line);
}

bool
crag_impair_line_full(const struct crag_impair_line *line)
{
	return STAILQ_EMPTY(&line->unused);
}

void
crag_impair_line_add(struct crag_impair_line *line, unsigned int path, struct rte_mbuf *frame,
		     uint64_t due)
{
	struct entry *entry = STAILQ_FIRST(&line->unused);
	struct path *chosen = &line->paths[path];

	STAILQ_REMOVE_HEAD(&line->unused, next);
	entry->frame = frame;
	entry->due = due;
	if (STAILQ_EMPTY(&chosen->entries))
		chosen->due = due;
	STAILQ_INSERT_TAIL(&chosen->entries, entry, next);
	if (chosen->due < line->earliest->due)
		line->earliest = chosen;
}

static struct path *
find_earliest(struct crag_impair_line *line)
{
	unsigned int earliest = 0;
	uint64_t due = NEVER;

	for (unsigned int i = 0; i < line->path_count; i++) {
		earliest = line->paths[i].due < due ? i : earliest;
		due = RTE_MIN(due, line->paths[i].due);
	}
	return &line->paths[earliest];
}

unsigned int
crag_impair_line_take(struct crag_impair_line *line, struct rte_mbuf **frames, unsigned int room,
		      uint64_t now)
{
	unsigned int count = 0;

	while (count < room && line->earliest->due <= now) {
		struct path *path = line->earliest;
		struct entry *entry = STAILQ_FIRST(&path->entries);

		frames[count++] = entry->frame;
		STAILQ_REMOVE_HEAD(&path->entries, next);
		STAILQ_INSERT_HEAD(&line->unused, entry, next);
		path->due =
			STAILQ_EMPTY(&path->entries) ? NEVER : STAILQ_FIRST(&path->entries)->due;
		line->earliest = find_earliest(line);
	}
	return count;
}
