/* SPDX-License-Identifier: BSD-3-Clause */
/* An outbox never makes the control thread wait, whatever its client does. */
#include "daemon/session/outbox.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static struct crag_outbox outbox;
static int loop, client;
static uint32_t sent, received;

static void
set_up(void)
{
	loop = epoll_create1(0);
	client = crag_outbox_open(&outbox, loop, sizeof(sent));
	cr_assert_geq(client, 0);
}

static void
tear_down(void)
{
	crag_outbox_close(&outbox);
}

TestSuite(outbox, .init = set_up, .fini = tear_down, .timeout = 25);

static void
send_items(uint32_t count)
{
	for (; count--; sent++)
		crag_outbox_send(&outbox, &sent);
}

static bool
loop_has_work(void)
{
	return poll(&(struct pollfd){.fd = loop, .events = POLLIN}, 1, 0);
}

/* Stops early if there are no more. */
static void
receive_items(uint32_t count)
{
	uint32_t item;

	while (count) {
		if (recv(client, &item, sizeof(item), MSG_DONTWAIT) == sizeof(item)) {
			cr_assert_eq(item, received++);
			count--;
		} else if (loop_has_work()) {
			crag_loop_step(loop);
		} else {
			return;
		}
	}
}

Test(outbox, an_item_leaves_at_once_while_there_is_room)
{
	send_items(1);
	cr_expect(!loop_has_work());
	receive_items(2);
	cr_expect_eq(received, 1);
}

Test(outbox, a_slow_client_gets_every_item_in_order)
{
	send_items(5000);
	cr_assert_gt(outbox.count, 0);
	cr_expect(!loop_has_work());
	for (int i = 0; i < 50; i++) {
		receive_items(1000);
		send_items(1000);
	}
	cr_expect_leq(outbox.room, 32768, "the room of delivered items is used again");
	receive_items(UINT32_MAX);
	cr_expect_eq(received, sent);
}

Test(outbox, a_client_that_never_reads_costs_bounded_memory)
{
	send_items(3 << 20);
	cr_expect(outbox.count >= 1 << 19 && outbox.room <= 1 << 20);
	receive_items(10000);
	cr_expect_eq(received, 10000);
}

Test(outbox, a_client_that_has_gone_leaves_the_loop_idle)
{
	send_items(5000);
	close(client);
	crag_loop_step(loop);
	send_items(10);
	cr_expect_eq(outbox.count, 0);
	cr_expect(!loop_has_work());
}

Test(outbox, a_client_cannot_send)
{
	cr_expect_eq(send(client, "x", 1, MSG_NOSIGNAL), -1);
	cr_expect(!loop_has_work());
}
