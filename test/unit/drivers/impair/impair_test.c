/* SPDX-License-Identifier: BSD-3-Clause */
/* The bad link on a clock of the test's own, and the device in front of a real port. */
#include <criterion/criterion.h>
#include <rte_ethdev.h>
#include <sched.h>

#include "impair/link.h"
#include "port/port.h"
#include "roce/wire/ecn.h"

#define FRAME 1000
#define BURST 32
#define BUFFERS 4095
#define MANY 20000
#define NUMBER_AT 100
#define US 1000ull

static struct rte_mempool *pool;
static struct crag_impair_link *bad;
static char why[256];

static struct {
	uint32_t sent, count;
	uint32_t number[2 * MANY];
	uint64_t time[2 * MANY];
	uint8_t class[2 * MANY];
} seen;

static void
start_eal(void)
{
	static char lcores[32];
	static char *args[] = {"impair-test", "--no-pci",	"--no-huge", "-m128",
			       "--no-shconf", "--no-telemetry", lcores,	     "--log-level=3"};

	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	cr_assert_geq(rte_eal_init(RTE_DIM(args), args), 0);
	pool = rte_pktmbuf_pool_create("test", BUFFERS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	cr_assert(pool);
}

TestSuite(impair, .timeout = 30);

static void
begin(const char *arguments)
{
	struct crag_impair_config config;

	if (!pool)
		start_eal();
	cr_assert_eq(crag_impair_parse(arguments, &config, NULL, 0, why, sizeof(why)), 0, "%s",
		     why);
	bad = crag_impair_link_new(&config, 0);
	memset(&seen, 0, sizeof(seen));
}

static struct crag_impair_counters
end(void)
{
	struct crag_impair_counters counters = {0};

	crag_impair_link_count(bad, &counters);
	crag_impair_link_free(bad);
	cr_assert_eq(rte_mempool_avail_count(pool), BUFFERS);
	return counters;
}

static struct rte_mbuf *
make_frame(struct rte_mempool *from, uint8_t class)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(from);
	uint8_t *bytes = memset(rte_pktmbuf_append(frame, FRAME), 0, FRAME);
	uint8_t *ip = bytes + CRAG_ETH_LEN;

	crag_put16(ip - 2, CRAG_ETHERTYPE_IPV4);
	crag_put16(ip, 0x4500 | class);
	crag_put16(ip + 2, FRAME - CRAG_ETH_LEN);
	crag_put16(ip + 4, seen.sent * 257);
	crag_put16(ip + 10, be16toh(rte_ipv4_cksum((struct rte_ipv4_hdr *)ip)));
	crag_put32(bytes + NUMBER_AT, seen.sent++);
	return frame;
}

static void
pass(unsigned int count, uint8_t class, uint64_t now)
{
	struct rte_mbuf *frames[BURST];

	for (unsigned int i = 0; i < count; i++)
		frames[i] = make_frame(pool, class);
	count = crag_impair_link_pass(bad, frames, count, BURST, now);
	for (unsigned int i = 0; i < count; i++, seen.count++) {
		const uint8_t *bytes = rte_pktmbuf_mtod(frames[i], uint8_t *);

		if (rte_raw_cksum(bytes + CRAG_ETH_LEN, CRAG_IPV4_LEN) != 0xffff)
			cr_assert_fail("the header's checksum is wrong");
		seen.number[seen.count] = crag_get32(bytes + NUMBER_AT);
		seen.time[seen.count] = now;
		seen.class[seen.count] = bytes[CRAG_ETH_LEN + 1];
	}
	rte_pktmbuf_free_bulk(frames, count);
}

static struct crag_impair_counters
pass_many(const char *arguments)
{
	begin(arguments);
	while (seen.sent < MANY)
		pass(10, 0, seen.sent);
	pass(0, 0, UINT32_MAX);
	return end();
}

Test(impair, loses_its_share_and_the_same_frames_for_a_seed)
{
	static uint32_t first[MANY];
	struct crag_impair_counters counters = pass_many("loss=5%,seed=9");

	cr_assert(counters.lost > 850 && counters.lost < 1150, "%lu", counters.lost);
	cr_assert_eq(seen.count, MANY - counters.lost);
	memcpy(first, seen.number, sizeof(first));
	pass_many("loss=0.05,seed=9");
	cr_assert_arr_eq(first, seen.number, sizeof(first));
	pass_many("loss=0.05,seed=10");
	cr_assert_arr_neq(first, seen.number, sizeof(first));
	cr_assert_eq(pass_many("loss=1").lost, MANY);
	cr_assert_eq(pass_many("").lost, 0);
}

Test(impair, duplicates_and_reorders_and_loses_nothing_by_it)
{
	static uint8_t times[MANY];
	struct crag_impair_counters counters = pass_many("duplicate=2%");
	unsigned int twins = 0, late = 0;

	for (unsigned int i = 1; i < seen.count; i++)
		twins += seen.number[i] == seen.number[i - 1];
	cr_assert(twins > 300 && twins < 500 && twins == counters.duplicated);
	cr_assert_eq(seen.count, MANY + twins);

	counters = pass_many("reorder=2%");
	for (unsigned int i = 0; i < seen.count; i++) {
		late += i && seen.number[i] < seen.number[i - 1];
		times[seen.number[i]]++;
	}
	cr_assert(late > 300 && late < 500 && counters.reordered - late <= 1);
	cr_assert(seen.count == MANY && !memchr(times, 0, MANY));
}

Test(impair, delays_and_holds_no_more_than_its_limit)
{
	begin("delay=50us,limit=40");
	pass(30, 0, 10 * US);
	pass(30, 0, 20 * US);
	pass(0, 0, 60 * US - 1);
	cr_assert_eq(seen.count, 0);
	pass(0, 0, 60 * US);
	cr_assert_eq(seen.count, 30);
	cr_assert_eq(end().overflowed, 20);
}

Test(impair, holds_a_long_window_by_default)
{
	begin("delay=1ms");
	while (seen.sent < 4000)
		pass(BURST, 0, seen.sent);
	cr_assert_eq(end().overflowed, 0);
}

/* Passes a frame of zeros in two buffers. Returns which bit came out set, or -1. */
static int
flipped_bit(unsigned int half)
{
	const uint64_t good = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	struct rte_mbuf *parts[2];
	uint8_t bytes[2 * half];
	int flipped = -1;

	cr_assert_eq(rte_pktmbuf_alloc_bulk(pool, parts, 2), 0);
	for (unsigned int i = 0; i < 2; i++)
		memset(rte_pktmbuf_append(parts[i], half), 0, half);
	rte_pktmbuf_chain(parts[0], parts[1]);
	parts[0]->ol_flags = good;
	cr_assert_eq(crag_impair_link_pass(bad, parts, 1, 1, 0), 1);
	cr_assert_eq(rte_pktmbuf_read(parts[0], 0, sizeof(bytes), bytes), bytes);
	for (int bit = 0; bit < 8 * (int)sizeof(bytes); bit++) {
		if (!(bytes[bit / 8] >> bit % 8 & 1))
			continue;
		cr_assert_eq(flipped, -1, "two bits are flipped");
		flipped = bit;
	}
	cr_assert_eq(parts[0]->ol_flags, flipped < 0 ? good : 0);
	rte_pktmbuf_free(parts[0]);
	return flipped;
}

Test(impair, flips_any_one_bit_in_its_share_of_frames)
{
	bool hit[8 * 16] = {0};
	unsigned int spoilt = 0;

	begin("corrupt=25%");
	for (unsigned int i = 0; i < 8000; i++) {
		int bit = flipped_bit(8);

		if (bit >= 0) {
			hit[bit] = true;
			spoilt++;
		}
	}
	cr_assert(spoilt > 1850 && spoilt < 2150, "%u", spoilt);
	cr_assert_not(memchr(hit, false, sizeof(hit)));
	cr_assert_eq(end().corrupted, spoilt);
}

/* Frames are sent four to a microsecond, so the time that one took names its path. */
Test(impair, spreads_frames_over_paths_that_each_keep_their_order)
{
	unsigned int taken[8] = {0}, last[8] = {0};

	begin("delay=50us,paths=8,skew=70us");
	for (uint64_t now = 0; now < (MANY / 4 + 120) * US; now += US)
		pass(seen.sent < MANY ? 4 : 0, 0, now);
	cr_assert_eq(seen.count, MANY);
	for (unsigned int i = 0; i < MANY; i++) {
		uint64_t extra = seen.time[i] - seen.number[i] / 4 * US - 50 * US;
		uint64_t path = extra / (10 * US);

		cr_assert(path < 8 && extra % (10 * US) == 0, "frame %u: %lu ns", i, extra);
		cr_assert_geq(seen.number[i], last[path]);
		last[path] = seen.number[i];
		taken[path]++;
	}
	for (unsigned int path = 0; path < 8; path++)
		cr_assert(taken[path] > 2300 && taken[path] < 2700, "%u", taken[path]);
	end();
}

Test(impair, a_late_poll_gets_the_frames_in_the_order_of_their_arrival)
{
	static uint32_t prompt[MANY];

	for (int late = 0; late < 2; late++) {
		begin("paths=4,skew=30us");
		for (uint64_t now = 0; now < 1000; now++)
			pass(1, 0, now);
		for (uint64_t now = 1000; now < 31 * US; now++)
			pass(0, 0, late ? 31 * US : now);
		cr_assert_eq(seen.count, 1000);
		if (!late)
			memcpy(prompt, seen.number, sizeof(prompt));
		end();
	}
	cr_assert_arr_eq(prompt, seen.number, sizeof(prompt));
}

Test(impair, paths_share_the_limit_and_without_skew_keep_the_order)
{
	begin("delay=1us,paths=256,skew=1ms,limit=20");
	pass(BURST, 0, 0);
	cr_assert_eq(end().overflowed, BURST - 20);

	pass_many("delay=1us,paths=8,skew=0us");
	for (unsigned int i = 0; i < seen.count; i++)
		cr_assert_eq(seen.number[i], i);
}

/* A frame takes 8 us at this rate, and one is offered every 4. */
Test(impair, limits_the_rate_and_marks_before_it_drops)
{
	begin("rate=1G,queue=20000,mark=10000");
	for (uint64_t now = 0; now < 8000 * US; now += US)
		pass(now % (4 * US) == 0, 0x60 | CRAG_ECN_CAPABLE, now);
	cr_assert_eq(seen.count, 999);
	for (unsigned int i = 0; i < seen.count; i++) {
		cr_assert_eq(seen.time[i], (i + 1) * (8 * US));
		cr_assert_eq(seen.class[i], i <= 20 ? 0x62 : 0x63, "frame %u", i);
	}
	cr_assert_eq(end().overflowed, 2000 - 999 - 20);

	begin("rate=1G,mark=1");
	pass(BURST, 0x60, 0);
	pass(0, 0, 1000 * US);
	cr_assert(seen.count == BURST && seen.class[BURST - 1] == 0x60 && !end().marked);
}

Test(impair, marks_ipv6_behind_a_vlan_tag)
{
	uint8_t frame[64] = {[12] = 0x81, [16] = 0x86, 0xdd, 0x6a, 0x9b, 0xcd};

	cr_assert(crag_ecn_mark(frame, sizeof(frame)));
	cr_assert_eq(crag_get32(frame + 18), 0x6abbcd00);
	frame[17] = 0;
	cr_assert_not(crag_ecn_mark(frame, sizeof(frame)));
}

Test(impair, refuses_bad_arguments)
{
	static const char *const cases[][2] = {
		{"net_impair0,loss=5", "from 0 to 1"},
		{"net_impair0,loss=-1", "from 0 to 1"},
		{"net_impair0,loss=nan", "from 0 to 1"},
		{"net_impair0,loss", "from 0 to 1"},
		{"net_impair0,delay=5", "its unit"},
		{"net_impair0,rate=0", "bits a second"},
		{"net_impair0,limit=0", "frames"},
		{"net_impair0,los=1", "loss="},
		{"net_impair0,mark=1K", "add rate="},
		{"net_impair0,port", "port="},
		{"net_impair0,corrupt=2", "from 0 to 1"},
		{"net_impair0,paths=8", "add skew="},
		{"net_impair0,skew=1us", "add paths="},
		{"net_impair0,paths=8,skew=50", "its unit"},
		{"net_impair0,paths=0,skew=1us", "1 to 256"},
		{"net_impair0,paths=257,skew=1us", "1 to 256"},
		{"net_impair0,paths=2.5,skew=1us", "whole"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		cr_assert_eq(crag_impair_add(cases[i][0], why, sizeof(why)), -EINVAL);
		cr_assert(strstr(why, cases[i][1]), "%s: %s", cases[i][0], why);
	}
}

Test(impair, stands_in_front_of_the_port_that_it_names)
{
	char *args[] = {"cragd", "--vdev", "net_impair0,port=net_ring0,loss=50%,delay=1ms",
			"--vdev=net_ring0"};
	struct rte_mbuf *frames[BURST];
	struct crag_port port;
	unsigned int arrived = 0;

	cr_assert_eq(crag_impair_take_options(RTE_DIM(args), args, why, sizeof(why)), 2);
	cr_assert_str_eq(args[1], "--vdev=net_ring0");
	start_eal();
	cr_assert_eq(crag_impair_find_ports(NULL, 0, why, sizeof(why)), -ENODEV);
	cr_assert_eq(rte_eal_hotplug_add("vdev", "net_ring0", ""), 0);
	cr_assert_eq(crag_impair_find_ports(NULL, 0, why, sizeof(why)), 0, "%s", why);
	cr_assert_eq(crag_port_open(&(struct crag_port_config){0}, &port, why, sizeof(why)), 0);
	for (unsigned int i = 0; i < BURST; i++)
		frames[i] = make_frame(port.pool, 0);
	cr_assert_eq(rte_eth_tx_burst(port.id, 0, frames, BURST), BURST);
	cr_assert_eq(rte_eth_rx_burst(port.id, 0, frames, BURST), 0);

	struct crag_impair_counters counters = crag_impair_counters(port.id);

	cr_assert(counters.received == BURST && counters.lost && counters.lost < BURST);
	while (arrived < BURST - counters.lost)
		arrived += rte_eth_rx_burst(port.id, 0, frames + arrived, BURST - arrived);
	rte_pktmbuf_free_bulk(frames, arrived);
	crag_port_close(&port);

	cr_assert_eq(crag_impair_add("net_impair1", why, sizeof(why)), 0);
	cr_assert_eq(rte_eal_hotplug_add("vdev", "net_null0", ""), 0);
	cr_assert_neq(crag_impair_find_ports(NULL, 0, why, sizeof(why)), 0);
}
