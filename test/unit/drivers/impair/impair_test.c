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
		{"net_impair0,loss=5", "from 0 to 1"},	 {"net_impair0,loss=-1", "from 0 to 1"},
		{"net_impair0,loss=nan", "from 0 to 1"}, {"net_impair0,loss", "from 0 to 1"},
		{"net_impair0,delay=5", "its unit"},	 {"net_impair0,rate=0", "bits a second"},
		{"net_impair0,limit=0", "frames"},	 {"net_impair0,los=1", "loss="},
		{"net_impair0,mark=1K", "add rate="},	 {"net_impair0,port", "port="},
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
