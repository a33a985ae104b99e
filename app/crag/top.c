/* SPDX-License-Identifier: BSD-3-Clause */
/* crag top: live rates, on a terminal or as plain text. */
#include <curses.h>
#include <err.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "clock.h"
#include "commands.h"
#include "layout.h"
#include "options.h"

/* So that the first rates come promptly, whatever the interval. */
#define FIRST_INTERVAL 0.25
#define PAGE 10
#define BATCH_ROWS 100

struct top {
	struct device devices[CRAG_MAX_DEVICES];
	unsigned int device_count;
	const struct device *failed;
	struct snapshot before, now;
	struct rates rates;
	double interval;
	unsigned long updates; /* that are left; 0 for no end */
	bool by_packets;
	bool paused;
	size_t skip;
};

static bool
sample(struct top *top)
{
	snapshot_free(&top->before);
	top->before = top->now;
	top->failed = snapshot_take(top->devices, top->device_count, &top->now);
	if (!top->failed && top->before.count)
		rates_compute(&top->rates, &top->before, &top->now, top->by_packets);
	return !top->failed;
}

static bool
was_last(struct top *top)
{
	return top->updates && !--top->updates;
}

static void
put_text(enum line_kind kind, const char *text)
{
	(void)kind;
	puts(text);
}

static void
run_as_text(struct top *top)
{
	do {
		poll(NULL, 0, (int)(top->interval * 1000));
		if (!sample(top))
			return;
		layout_draw(&top->rates, &(struct screen){BATCH_ROWS, INT_MAX - 1, put_text}, 0);
		putchar('\n');
	} while (!fflush(stdout) && !was_last(top));
}

static int next_row;

static void
put_curses(enum line_kind kind, const char *text)
{
	attrset(kind == LINE_HEADING ? A_REVERSE : kind == LINE_TROUBLE ? A_BOLD : A_NORMAL);
	mvprintw(next_row++, 0, "%-*s", kind == LINE_HEADING ? COLS : 0, text);
}

static void
draw(struct top *top)
{
	char title[128];

	snprintf(title, sizeof(title),
		 "crag top: %s, by %s | q quit | s sort | p pause | arrows scroll",
		 top->paused ? "paused" : "live", top->by_packets ? "packets" : "bits");
	erase();
	attrset(A_NORMAL);
	/* A narrow screen loses whole hints. */
	for (char *hint; (int)strlen(title) > COLS && (hint = strrchr(title, '|'));)
		hint[-1] = '\0';
	mvaddnstr(0, 0, title, COLS);
	next_row = 1;
	top->skip =
		layout_draw(&top->rates, &(struct screen){LINES - 1, COLS, put_curses}, top->skip);
	refresh();
}

static void
scroll_by(struct top *top, long rows)
{
	top->skip = (long)top->skip + rows < 0 ? 0 : top->skip + rows;
}

/* Returns false to end. A resize arrives as a key too, and needs only the drawing that follows. */
static bool
handle_key(struct top *top, int key)
{
	if (key == 's') {
		top->by_packets = !top->by_packets;
		if (top->before.count)
			rates_compute(&top->rates, &top->before, &top->now, top->by_packets);
	} else if (key == 'p' || key == ' ') {
		top->paused = !top->paused;
	} else if (key == KEY_UP || key == KEY_DOWN) {
		scroll_by(top, key == KEY_UP ? -1 : 1);
	} else if (key == KEY_PPAGE || key == KEY_NPAGE) {
		scroll_by(top, key == KEY_PPAGE ? -PAGE : PAGE);
	} else if (key == KEY_HOME || key == KEY_END) {
		scroll_by(top, key == KEY_HOME ? -RATES_MAX_ROWS : RATES_MAX_ROWS);
	}
	return key != 'q';
}

/* Without SIGHUP, as under nohup, getch would fail at once and for ever. */
static bool
has_hung_up(void)
{
	struct pollfd input = {STDIN_FILENO, 0, 0};

	return poll(&input, 1, 0) > 0;
}

/* Does not rely on ncurses having seen the last of several SIGWINCH in a row. */
static void
follow_size(struct winsize *known)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
		return;
	if (known->ws_row && (size.ws_row != known->ws_row || size.ws_col != known->ws_col)) {
		resize_term(size.ws_row, size.ws_col);
		clearok(curscr, true);
	}
	*known = size;
}

static void
run_on_terminal(struct top *top)
{
	double due =
		clock_seconds() + (top->interval < FIRST_INTERVAL ? top->interval : FIRST_INTERVAL);
	bool last = false;
	struct winsize size = {0};

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	do {
		if (clock_seconds() >= due) {
			if (last || (!top->paused && !sample(top)))
				break;
			last = !top->paused && was_last(top);
			due = clock_seconds() + top->interval;
		}
		follow_size(&size);
		if (top->before.count)
			draw(top);
		timeout(clock_ms_until(due));
	} while (handle_key(top, getch()) && !has_hung_up());
	endwin();
}

int
command_top(int argc, char **argv)
{
	static struct top top = {.interval = 1};
	const char *name = NULL;
	bool batch = false;
	const struct option_row options[] = {
		{"delay", 'd', .seconds = &top.interval, .least = 0.1, .most = 3600},
		{"count", 'n', .number = &top.updates, .least = 1, .most = UINT32_MAX},
		{"batch", 'b', .flag = &batch},
		{"packets", 'p', .flag = &top.by_packets},
		{0},
	};

	if (options_parse_device(argc, argv, options, &name))
		return EXIT_USAGE;
	top.device_count = devices_open(top.devices, name);
	if (!top.device_count)
		return EXIT_FAILURE;
	if (!sample(&top))
		return device_print_error(top.failed);
	if (batch || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		run_as_text(&top);
	else if (newterm(NULL, stdout, stdin))
		run_on_terminal(&top);
	else
		errx(EXIT_FAILURE, "the terminal's type is not known: set TERM, or use --batch");
	return top.failed ? device_print_error(top.failed) : EXIT_SUCCESS;
}
