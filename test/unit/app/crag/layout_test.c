/* SPDX-License-Identifier: BSD-3-Clause */
/* crag top's rates from known counters, and their layout on every size of screen. */
#include <stdio.h>
#include <string.h>

#include <criterion/criterion.h>
#include <infiniband/verbs.h>

#include "layout.h"

#define QP_COUNT 1200
#define SECONDS 2

static struct rates rates;
static struct screen screen;
static char text[1 << 16];
static int lines;

static void
put(enum line_kind kind, const char *line)
{
	(void)kind;
	cr_assert_leq((int)strlen(line), screen.columns, "%s", line);
	cr_assert_leq(++lines, screen.rows);
	snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s\n", line);
}

static size_t
draw(int columns, int rows, size_t skip)
{
	screen = (struct screen){rows, columns, put};
	text[0] = '\0';
	lines = 0;
	return layout_draw(&rates, &screen, skip);
}

/* In each second QP n sends n packets. They are of 1000 bytes, but QP 1's are of ten million. */
static struct snapshot
snapshot_at(json_int_t second, struct listing_client *client, struct crag_listing_qp *qps)
{
	*client = (struct listing_client){.row = {.id = 1, .pid = 77, .name = "a, b"}};
	for (uint32_t n = 1; n <= QP_COUNT; n++) {
		qps[n - 1] = (struct crag_listing_qp){
			.client = 1,
			.qpn = n,
			.type = IBV_QPT_RC,
			.traffic = {n * second, n * second * (n == 1 ? 10000000 : 1000), 0, 0},
		};
		crag_listing_add(&client->traffic, &qps[n - 1].traffic);
	}

	json_t *stats = json_pack("{ss ss sI s{sI sI sI sI sI sI} s[{ss sI}]}", "device", "crag0",
				  "state", "active", "monotonic_ns", second * 1000000000,
				  "counters", "rx_bytes", second * 125000, "drop_qkey", second * 3,
				  "drop_pkey", (json_int_t)9, "early_resends", second,
				  "duplicate_request", second, "drop_stale_response", second,
				  "engines", "idle", "spin", "busy_ns", second * 250000000);

	return (struct snapshot){1, {{stats, {client, 1, qps, QP_COUNT}}}};
}

static void
compute(bool by_packets)
{
	static struct crag_listing_qp qps[2][QP_COUNT];
	struct listing_client clients[2];
	struct snapshot before = snapshot_at(5, &clients[0], qps[0]);
	struct snapshot now = snapshot_at(5 + SECONDS, &clients[1], qps[1]);

	rates_compute(&rates, &before, &now, by_packets);
	json_decref(before.devices[0].stats);
	json_decref(now.devices[0].stats);
}

Test(top, shows_what_grew_in_a_second)
{
	compute(false);
	draw(90, 10, 0);

	cr_assert_str_eq(
		text, "Errors: drop_qkey 3/s\n"
		      "PORT                     TX b/s RX b/s TX p/s RX p/s\n"
		      "crag0                         0  1.00M      0      0  active\n"
		      "ENGINE                   TX b/s RX b/s TX p/s RX p/s\n"
		      "crag0/0                       0      0      0      0  busy 25%, spin, QPs "
		      "0, lcore 0\n"
		      "PID      CLIENT          TX b/s RX b/s TX p/s RX p/s\n"
		      "77       a, b             5.84G      0   721k      0  QPs 0, uid 0\n"
		      "QP       CLIENT          TX b/s RX b/s TX p/s RX p/s  1-2 of 1200\n"
		      "1        a, b             80.0M      0      1      0  RC RESET, engine 0\n"
		      "1200     a, b             9.60M      0  1.20k      0  RC RESET, engine 0\n");
}

Test(top, sorts_by_packets_and_scrolls_no_further_than_its_last_row)
{
	compute(true);

	cr_assert_eq(draw(90, 10, 5000), RATES_MAX_ROWS - 2);
	cr_assert(strstr(text, "999-1000 of 1200\n202 "), "%s", text);
}

Test(top, fits_any_screen)
{
	compute(false);
	for (int columns = 1; columns <= 140; columns++) {
		for (int rows = 0; rows <= 30; rows++) {
			draw(columns, rows, rows);
			cr_assert_geq(lines, rows - 1);
		}
	}
}

Test(top, rounds_rates_to_three_digits)
{
	const struct {
		double rate;
		const char *text;
	} cases[] = {{0, "0"},	      {0.4, "0.4"},    {999.4, "999"}, {999.6, "1.00k"},
		     {9996, "10.0k"}, {99960, "100k"}, {4e11, "400G"}};
	char formatted[RATE_TEXT_SIZE];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_assert_str_eq(rate_format(cases[i].rate, formatted), cases[i].text);
}
