/* SPDX-License-Identifier: BSD-3-Clause */
/* Configuration files and options, and the QoS policy that they describe. */
#include <stdarg.h>
#include <stdlib.h>

#include <criterion/criterion.h>

#include "daemon/config/settings.h"

#define SAMPLE (SAMPLES "/crag.conf")
#define TCP(port) ((uint64_t)CRAG_QOS_TCP << 16 | (port))
#define UDP(port) ((uint64_t)CRAG_QOS_UDP << 16 | (port))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define LOAD(usual, ...) settings_load(&settings, (char *[]){__VA_ARGS__, NULL}, usual, &command)

static struct settings settings;
static struct command command;
static char warning[BUFSIZ];

static void
warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(warning, sizeof(warning), format, args);
	va_end(args);
}

static bool
read_bytes(const void *bytes, size_t length)
{
	FILE *file = fmemopen((void *)bytes, length, "r");

	settings_init(&settings);
	settings.warn = warn;
	*warning = '\0';

	bool done = settings_read(&settings, file, "f");

	fclose(file);
	return done;
}

static void
given(const char *text)
{
	cr_assert(read_bytes(text, strlen(text)), "%s\n%s", text, settings.why);
}

static void
print(char text[BUFSIZ])
{
	FILE *out = fmemopen(text, BUFSIZ, "w");

	settings_print(&settings, out);
	fclose(out);
}

static const struct crag_qos_class *
match(uint64_t service)
{
	return crag_qos_match(&settings.config.qos, service);
}

Test(qos, is_off_until_one_line_switches_it_on)
{
	given("mtu = 4200");
	cr_assert_null(match(TCP(4420)));
	given("qos = on");
	cr_assert_str_eq(match(TCP(4420))->name, "nvme-of");
	cr_assert_str_eq(match(TCP(3260))->name, "iser");
	cr_assert_eq(match(TCP(4420))->dscp, 26);
	cr_assert_null(match(TCP(4421)));
	cr_assert_null(match(UDP(4420)));
}

Test(qos, a_built_in_class_keeps_what_the_file_leaves_out)
{
	given("qos = on\n[service nvme-of]\nweight = 9\n[service iser]\nports = none");
	cr_assert_eq(match(TCP(4420))->weight, 9);
	cr_assert_eq(match(TCP(4420))->sl, 3);
	cr_assert_null(match(TCP(3260)));
}

Test(qos, a_later_class_wins_in_every_port_space)
{
	given("qos = on\n[service mine]\nports = 80, 4400-4420");
	cr_assert_str_eq(match(TCP(4420))->name, "mine");
	cr_assert_str_eq(match(UDP(4400))->name, "mine");
	cr_assert_eq(match(TCP(80))->number, 3);
	cr_assert_null(match(TCP(4399)));
}

Test(qos, the_priority_follows_the_service_level_unless_it_is_given)
{
	given("qos = on\n[service a]\nports = 1\nsl = 13\n"
	      "[service b]\nports = 2\nvlan-priority = 2\nsl = 6");
	cr_assert_eq(match(TCP(1))->vlan_priority, 5);
	cr_assert_eq(match(TCP(2))->vlan_priority, 2);
}

Test(file, reads_the_same_however_it_was_saved)
{
	static const char *const texts[] = {
		"\ufeffmtu = 4200\r\nroce-v1 = on\r\n[service a]\r\nports = 1-2\r\ndscp = 26\r\n",
		"mtu=4200\rroce-v1=yes\r[service a]\rports=1-2\rdscp=0x1a",
		"  MTU : 04200\n\tRoCE_V1 = TRUE \n [ Service  A ] \n  Ports = 1 - 2\n  DSCP = "
		"af31",
		"mtu = \"4200\" # it's big\nroce-v1 = 'on';x\n[service \"a\"] ; y\nports = "
		"1-2,\ndscp=26#",
		"mtu\u00a0= \u201c4200\u201d\n[service a]\nports = 1\u20132\ndscp = "
		"26\n[global]\nroce v1 = 1",
	};
	static const uint16_t utf16[] =
		u"\ufeffmtu=4200\nroce-v1=on\n[service a]\nports=1-2\ndscp=26";
	char clean[BUFSIZ], other[BUFSIZ];

	cr_assert(read_bytes(utf16, sizeof(utf16) - 2), "%s", settings.why);
	cr_assert(settings.config.mtu == 4200 && settings.config.roce_v1);
	cr_assert_eq(settings.config.qos.classes[2].dscp, 26);
	print(clean);
	for (size_t i = 0; i < COUNT(texts); i++) {
		given(texts[i]);
		print(other);
		cr_assert_str_eq(other, clean, "%s", texts[i]);
	}
}

Test(file, quotes_protect_comment_signs)
{
	given("socket = \"/run/a ;b #c\" # here");
	cr_assert_str_eq(settings.config.socket, "/run/a ;b #c");
}

Test(file, a_comment_that_looks_like_more_of_the_line_draws_a_warning_and_stays_a_comment)
{
	static const char *const lines[][3] = {
		{"quota = qps=10", "; ", "cqs=20"},
		{"quota = qps=10", " ; ", "misspelt=20"},
		{"cores = 0", " ; ", "2; 4"},
		{"pfc = 3", ";", "4"},
		{"address = 192.0.2.1/24", "; ", "2001:db8::1/64"},
		{"port = net_null0", " ; ", "net_null1"},
		{"port = eth0", " ; ", "lo"},
		{"port = net_null0,size=64", ";", "copy=1"},
		{"mtu = 4200", "; ", "qos = on"},
		{"socket = /run/a", "#", "b"},
		{"[service iser]\nports = 1", "; ", "\"7-9\""},
		{"[service iser]", " ; ", "weight = 9"},
	};
	char text[BUFSIZ], clean[BUFSIZ], other[BUFSIZ];

	for (size_t i = 0; i < COUNT(lines); i++) {
		given(lines[i][0]);
		print(clean);
		snprintf(text, sizeof(text), "%s%s%s # why", lines[i][0], lines[i][1], lines[i][2]);
		given(text);
		print(other);
		cr_expect_str_eq(other, clean, "%s", text);
		snprintf(text, sizeof(text), "f:%d: \"%s\" is ignored",
			 1 + !!strchr(lines[i][0], '\n'), lines[i][2]);
		cr_expect(strstr(warning, text), "%s: %s", lines[i][0], warning);
	}
}

Test(file, an_ordinary_comment_draws_no_warning)
{
	given("; mtu = 9000\nmtu = 4200 ; 4096 for RoCE\nquota = qps=10 # cqs=20\nqos = on;\n"
	      "cores = 0; the first # x=1\nsocket = /run/a ; for the tests\ntrust = root ; nobody\n"
	      "pfc = 3# 4\n[service iser];storage\nports = 1 ; it's the first");
	cr_assert_str_empty(warning, "%s", warning);
}

Test(file, quotes_may_be_around_the_parts_of_a_value)
{
	char clean[BUFSIZ], other[BUFSIZ];

	given("cores = 0, 2\naddress = 192.0.2.1/24, 192.0.2.2/24 dev crag1\nquota = qps=5\n"
	      "port = net_af_packet0,iface=eth1\ntrust = root, root");
	print(clean);
	given("cores = \"0\", \"2\"\naddress = '192.0.2.1/24', \"192.0.2.2/24\" dev \"crag1\"\n"
	      "quota = qps=\"5\"\nport = net_af_packet0,iface=\"eth1\"\ntrust = \"root\", root");
	print(other);
	cr_assert_str_eq(other, clean);
}

Test(file, a_quote_inside_a_value_is_printed_so_that_it_reads_back)
{
	char text[BUFSIZ] = "socket = '/run/a\"b'\nport = \"net_pcap0,rx_pcap=it's\"";

	for (int i = 0; i < 2; i++) {
		given(text);
		cr_assert_str_eq(settings.config.socket, "/run/a\"b");
		cr_assert_str_eq(settings.host.ports[0].device, "net_pcap0,rx_pcap=it's");
		print(text);
	}
}

Test(file, a_mistake_is_refused_with_line_and_cure)
{
	static const char *const cases[][2] = {
		{"\n\nmut = 1500", "f:3: there is no key \"mut\" here: did you mean \"mtu\"?"},
		{"dscp = 26", "f:1: there is no key \"dscp\" here: did you mean \"default-dscp\"?"},
		{"[service a]\nport = 1",
		 "f:2: there is no key \"port\" here: did you mean \"ports\"?"},
		{"[service iser]\nqos = on",
		 "f:2: there is no key \"qos\" here: put \"qos\" above"},
		{"weight = 2",
		 "f:1: there is no key \"weight\" here: put \"weight\" under a heading"},
		{"colour = red", "f:1: there is no key \"colour\": remove it"},
		{"mtu = 4,200\nmtu = x", "f:1: mtu \"4,200\": give a whole number from"},
		{"mtu = 4294971496", "f:1: mtu \"4294971496\": give a whole number from"},
		{"mtu = 1500\r\nmtu = 4200", "f:2: mtu is already set on line 1"},
		{"mtu =", "f:1: mtu has no value"},
		{"mtu 4200", "f:1: \"mtu 4200\" is not a setting: write KEY = VALUE"},
		{"'m;tu' = 4200", "f:1: there is no key \"m;tu\" here"},
		{"mtu = \"4200", "f:1: a quote is not closed"},
		{"socket = '\"'\"'\"", "f:1: socket has both kinds of quote"},
		{"qos = maybe", "f:1: qos \"maybe\": give on or off"},
		{"default-dscp = 106",
		 "f:1: default-dscp \"106\": give a DSCP from 0 to 63 (a ToS"},

		{"[qos]", "f:1: there is no section [qos]: write [global] or [service NAME]"},
		{"[service]", "f:1: give the service a name"},
		{"[service a] ports = 1", "f:1: a heading is a line of its own"},
		{"\n[service nvmeof]\nweight = 2", "f:2: service nvmeof has no ports"},
		{"[service a]\nports = 9-3", "f:2: ports \"9-3\": give ports from 1 to 65535"},
		{"[service a]\nports = 1 2 3 4 5 6 7 8 9",
		 "f:2: ports \"1 2 3 4 5 6 7 8 9\": give at"},
		{"[service iser]\nweight = 0",
		 "f:2: weight \"0\": give a whole number from 1 to 100"},
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		cr_expect_not(read_bytes(cases[i][0], strlen(cases[i][0])), "%s", cases[i][0]);
		cr_expect(!strncmp(settings.why, cases[i][1], strlen(cases[i][1])), "%s",
			  settings.why);
	}
	cr_assert_not(read_bytes("qos\0= on", 8));
	cr_assert_str_eq(settings.why, "f: it is not plain text: save it as UTF-8");
}

Test(file, one_that_is_too_large_is_refused_and_not_cut_short)
{
	static char text[256 << 10];

	memset(text, '\n', sizeof(text));
	cr_assert(read_bytes(text, sizeof(text) - 1), "%s", settings.why);
	cr_assert_not(read_bytes(text, sizeof(text)));
	cr_assert_str_eq(settings.why, "f: the file is too large: name a configuration file");
}

Test(file, each_line_stands_alone_whatever_its_length_and_indentation)
{
	char text[BUFSIZ];

	snprintf(text, sizeof(text), "trust = root\n\fmtu = 4200\nqos%500s: on", "");
	given(text);
	cr_assert(settings.config.mtu == 4200 && settings.config.qos.enabled);
}

Test(file, one_service_too_many_is_refused)
{
	char text[BUFSIZ], *end = text;

	for (int i = 2; i < CRAG_QOS_CLASSES; i++)
		end += sprintf(end, "[service s%d]\nports = %d\n", i, i);
	given(text);
	end += sprintf(end, "[service more]");
	cr_assert_not(read_bytes(text, end - text));
	cr_assert_not_null(strstr(settings.why, "f:27: there is room for 15 services"));
}

Test(file, what_is_printed_reads_back_the_same)
{
	char first[BUFSIZ], second[BUFSIZ];

	cr_assert(LOAD(SAMPLE, "--mac", "02:00:00:00:00:0A", "--trust=root", "--socket", "/a#b"),
		  "%s", settings.why);
	print(first);
	cr_assert_not_null(strstr(first, "[service backup]\nports = 7000, 7100-7199\n"));
	given(first);
	print(second);
	cr_assert_str_eq(first, second);
}

Test(options, override_the_file_wherever_they_stand)
{
	cr_assert(LOAD("/nowhere", "--mtu=1500", "--roce-v1", "--config", SAMPLE, "--qos", "off",
		       "--allow", "none", "--check-config"),
		  "%s", settings.why);
	cr_assert(command.check_only && settings.config.roce_v1 && !settings.config.qos.enabled);
	cr_assert_eq(settings.config.mtu, 1500);
	cr_assert_eq(settings.config.socket_mode, 0600);
	cr_assert_eq(settings.config.qos.count, 3);
}

Test(options, only_a_file_that_was_named_must_exist)
{
	cr_assert(LOAD("/nowhere", "--qos"));
	cr_assert_null(command.file);
	cr_assert_not(LOAD(SAMPLE, "--config", "/nowhere"));
	cr_assert_not_null(strstr(settings.why, "cannot open /nowhere"));
}

Test(options, a_mistake_is_refused_with_its_cure)
{
	cr_assert_not(LOAD("/nowhere", "--rocev1"));
	cr_assert_str_eq(settings.why,
			 "\"--rocev1\" is not an option of cragd: did you mean --roce-v1?");
	cr_assert_not(LOAD("/nowhere", "--mtu", "--qos"));
	cr_assert_str_eq(settings.why, "--mtu needs a value: see cragd --help");
	cr_assert_not(LOAD("/nowhere", "--idle", "doze"));
	cr_assert_str_eq(settings.why, "--idle \"doze\": give auto, spin, yield, nap or sleep");
}

Test(flow_control, is_left_alone_unless_it_is_set)
{
	const struct crag_flow_control *flow = &settings.config.flow_control;
	char text[BUFSIZ];

	given("pfc = keep");
	cr_assert(flow->pause == CRAG_PAUSE_KEEP && !flow->has_pfc);
	given("pfc = off");
	cr_assert(flow->has_pfc && !flow->pfc);
	given("pause = RX\npfc = 5,3");
	cr_assert(flow->pause == CRAG_PAUSE_RX && flow->pfc == (1 << 3 | 1 << 5));
	print(text);
	cr_assert(strstr(text, "pause = rx\npfc = 3, 5\n"), "%s", text);
	cr_assert_not(LOAD("/dev/null", "--pfc", "3,8"));
	cr_assert(strstr(settings.why, "priorities from 0 to 7"), "%s", settings.why);
}

Test(congestion, is_on_and_takes_its_settings_in_their_units)
{
	const struct crag_congestion_config *config = &settings.config.congestion;

	given("mtu = 4200");
	cr_assert(config->dcqcn && config->max_in_flight == 32 << 20 && config->selective_repeat &&
		  config->multipath);
	given("dcqcn = off\ndcqcn-min-rate = 2\ndcqcn-step = 3\ndcqcn-period = 4\n"
	      "cnp-interval = 5\ncnp-dscp = CS7\ncnp-priority = 7\nmax-in-flight = 128K");
	cr_assert(!config->dcqcn && config->rate.least == 2000 && config->rate.step == 3000);
	cr_assert(config->rate.period_ns == 4000 && config->cnp_interval_ns == 5000);
	cr_assert(config->cnp_dscp == 56 && config->cnp_priority == 7);
	cr_assert_eq(config->max_in_flight, 128 << 10);
	cr_assert_not(read_bytes("dcqcn-period = 0", strlen("dcqcn-period = 0")));
}
