/* SPDX-License-Identifier: BSD-3-Clause */
#include "layout.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define NAME_COLUMNS 24
#define LEAST_NAME_COLUMNS 8
#define RATE_COLUMNS 7
/* A narrower screen gives the packet rates' room to the details. */
#define WIDE 78
#define LINE_SIZE 320

static const char *const titles[SUBJECT_END] = {"PORT", "ENGINE", "PID      CLIENT",
						"QP       CLIENT"};
static const char *const rate_titles[RATE_END] = {"TX b/s", "RX b/s", "TX p/s", "RX p/s"};

/* Half a number would mislead, so the list that begins at `items_at` loses whole items. */
static void
put_line(const struct screen *screen, enum line_kind kind, char *line, int items_at)
{
	if ((int)strlen(line) > screen->columns) {
		int room = screen->columns + 1 - items_at;
		char *cut = room > 0 ? memrchr(line + items_at, ',', room) : NULL;

		*(cut ?: line + MIN(items_at, screen->columns)) = '\0';
	}
	for (size_t end = strlen(line); end && line[end - 1] == ' '; end--)
		line[end - 1] = '\0';
	screen->put(kind, line);
}

static void
put_cells(const struct screen *screen, enum line_kind kind, const char *name,
	  const char *const cells[RATE_END], const char *details)
{
	int rates = MIN(screen->columns >= WIDE ? RATE_END : TX_PACKETS,
			(screen->columns - LEAST_NAME_COLUMNS) / RATE_COLUMNS);
	int width =
		MAX(MIN(NAME_COLUMNS, screen->columns - rates * RATE_COLUMNS), LEAST_NAME_COLUMNS);
	char line[LINE_SIZE];
	int used = snprintf(line, sizeof(line), "%-*.*s", width, width, name);

	for (int i = 0; i < rates; i++)
		used += snprintf(line + used, sizeof(line) - used, "%*s", RATE_COLUMNS, cells[i]);
	snprintf(line + used, sizeof(line) - used, "  %s", details);
	put_line(screen, kind, line, used);
}

static void
put_table(const struct screen *screen, const struct rate_table *table, const char *title,
	  size_t first, size_t count)
{
	char part[64] = "";

	if (count < table->total)
		snprintf(part, sizeof(part), "%zu-%zu of %zu", first + 1, first + count,
			 table->total);
	put_cells(screen, LINE_HEADING, title, rate_titles, part);
	for (const struct rate_row *row = table->rows + first; count--; row++) {
		char texts[RATE_END][RATE_TEXT_SIZE];
		const char *cells[RATE_END];

		for (int i = 0; i < RATE_END; i++)
			cells[i] = rate_format(row->rate[i], texts[i]);
		put_cells(screen, LINE_PLAIN, row->name, cells, row->details);
	}
}

/* Deals out lines in turn, so that no table crowds out another. Returns how many tables fit. */
static int
allot_rows(const struct rates *rates, int room, size_t counts[SUBJECT_END])
{
	int tables = 0;

	for (; tables < SUBJECT_END; tables++) {
		counts[tables] = !!rates->tables[tables].count;
		if (room < 1 + (int)counts[tables])
			break;
		room -= 1 + (int)counts[tables];
	}
	for (int left = -1; left != room;) {
		left = room;
		for (int i = 0; i < tables && room > 0; i++) {
			if (counts[i] < rates->tables[i].count) {
				counts[i]++;
				room--;
			}
		}
	}
	return tables;
}

size_t
layout_draw(const struct rates *rates, const struct screen *screen, size_t skip)
{
	size_t counts[SUBJECT_END] = {0};
	char line[LINE_SIZE];

	if (screen->rows < 1 || screen->columns < 1)
		return 0;
	snprintf(line, sizeof(line), "Errors: %s", *rates->trouble ? rates->trouble : "none");
	put_line(screen, *rates->trouble ? LINE_TROUBLE : LINE_PLAIN, line,
		 (int)strcspn(line, ","));

	int tables = allot_rows(rates, screen->rows - 1, counts);

	skip = MIN(skip, rates->tables[QPS].count - counts[QPS]);
	for (int i = 0; i < tables; i++)
		put_table(screen, &rates->tables[i], titles[i], i == QPS ? skip : 0, counts[i]);
	return skip;
}
