/* SPDX-License-Identifier: BSD-3-Clause */
/* Fits crag top's tables onto a screen of any size. Main thread only. */
#pragma once

#include "rates.h"

enum line_kind {
	LINE_PLAIN,
	LINE_HEADING,
	LINE_TROUBLE
};

struct screen {
	int rows;
	int columns;
	/* Gets the lines from the top: at most `rows`, of at most `columns` characters. */
	void (*put)(enum line_kind kind, const char *text);
};

/* Leaves out the first `skip` QPs, or fewer if the last is then shown. Returns how many. */
size_t layout_draw(const struct rates *rates, const struct screen *screen, size_t skip);
