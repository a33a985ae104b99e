/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings for ports, cores, memory and addresses, and the EAL options that they become. */
#include <criterion/criterion.h>

#include "daemon/config/eal_options.h"
#include "daemon/config/values.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static struct settings settings;
static char text[BUFSIZ];

static bool
accepts(const char *file)
{
	FILE *in = fmemopen((void *)file, strlen(file), "r");

	settings_init(&settings);

	bool done = settings_read(&settings, in, "f");

	fclose(in);
	return done;
}

static const char *
printed(void)
{
	FILE *out = fmemopen(text, sizeof(text), "w");

	settings_print(&settings, out);
	fclose(out);
	return text;
}

static const char *
added_to(char **argv)
{
	struct eal_options options;
	char *end = text;
	int argc = 0;

	while (argv[argc])
		argc++;
	eal_options_from(&settings.host, argc, argv, &options);
	*end = '\0';
	for (int i = 0; i < options.count; i++)
		end += sprintf(end, "%s%s", i ? " " : "", options.words[i]);
	return text;
}

Test(size, is_read_however_it_is_spelt)
{
	static const char *const same[] = {"2G",	  "2GiB",  "2g",	  "2 GB",
					   "2Gi",	  "2048M", "02097152 kB", "2147483648",
					   "2147483648B", "2.0G",  "2.00 gib"};
	static const char *const wrong[] = {"",
					    "G",
					    "-2G",
					    "2X",
					    "2GG",
					    "2,5G",
					    "2.5",
					    "1.000M",
					    "2i",
					    "16777216T",
					    "99999999999999999999"};
	uint64_t bytes;

	for (size_t i = 0; i < RTE_DIM(same); i++)
		cr_expect(read_size(&settings, same[i], 0, UINT64_MAX, &bytes) &&
				  bytes == 2ull << 30,
			  "%s", same[i]);
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		cr_expect_not(read_size(&settings, wrong[i], 0, UINT64_MAX, &bytes), "%s",
			      wrong[i]);
	cr_assert(read_size(&settings, "1.25G", 0, UINT64_MAX, &bytes) && bytes == 1280 << 20);
	cr_assert_not(read_size(&settings, "3G", 1536, 2ull << 30, &bytes));
	cr_assert_str_eq(settings.why, "give a size from 1536 to 2G, written like 512M or 2GiB");
}

Test(host, settings_become_eal_options)
{
	cr_assert(accepts("port = 3B:00.0, 0000:3b:00.1, representor=[0,1]\n"
			  "port = NET_AF_PACKET0 , iface = Eth1\ncores = 4 - 5, 200\nhugepages = "
			  "2GiB"),
		  "%s", settings.why);
	cr_assert_str_eq(
		added_to(WORDS("cragd")),
		"--allow=0000:3b:00.0 --allow=0000:3b:00.1,representor=[0,1] "
		"--vdev=net_af_packet0,iface=Eth1 --lcores=0@4,1@5,2@200 -m2048 --in-memory");
	cr_assert(accepts("hugepages = off\ncores = auto"));
	cr_assert_str_eq(added_to(WORDS("cragd")), "--no-huge -m256");
	cr_assert(accepts("hugepages = auto"));
	cr_assert_str_empty(added_to(WORDS("cragd")));
}

Test(host, an_eal_option_replaces_its_setting_and_no_other)
{
	cr_assert(accepts("port = 3b:00.0, net_null0\ncores = 1\nhugepages = 1G"));
	cr_assert_str_eq(added_to(WORDS("cragd", "--vdev", "net_null1")),
			 "--lcores=0@1 -m1024 --in-memory");
	cr_assert_str_eq(added_to(WORDS("cragd", "--no-pci", "-l2", "--no-huge")),
			 "--vdev=net_null0");
	cr_assert_str_eq(added_to(WORDS("cragd", "-a", "1:0.0", "--in-memory")),
			 "--lcores=0@1 -m1024");
}

Test(host, the_most_that_can_be_set_fits_the_options)
{
	char file[BUFSIZ], *end = file;

	for (int i = 0; i < CRAG_MAX_DEVICES; i++)
		end += sprintf(end, "port = net_null%d,a=%0170d\n", i, 0);
	sprintf(end, "cores = %d-%d\nhugepages = 512G", CPU_SETSIZE - RTE_MAX_LCORE,
		CPU_SETSIZE - 1);
	cr_assert(accepts(file), "%s", settings.why);
	cr_assert_not_null(strstr(added_to(WORDS("cragd")), "@1023 -m524288 --in-memory"));
}

Test(host, is_printed_as_it_is_read)
{
	char first[BUFSIZ];

	cr_assert(accepts("port = \"net_memif0,socket=/a#b\"\ncores = 9,1,2 3\nhugepages = 0.5g\n"
			  "address = 2001:DB8:0::1/64, 10.0.0.1/8 DEV Crag2, 10.0.0.2/08"),
		  "%s", settings.why);
	snprintf(first, sizeof(first), "%s", printed());
	cr_assert_not_null(strstr(
		first, "port = \"net_memif0,socket=/a#b\"\ncores = 1-3, 9\nhugepages = 512M\n"));
	cr_assert_not_null(strstr(first, "address = 2001:db8::1/64 dev crag2\naddress = 10.0.0.1/8 "
					 "dev crag2\naddress = 10.0.0.2/8\n"));
	cr_assert(accepts(first));
	cr_assert_str_eq(printed(), first);
}

Test(host, options_replace_the_lists_of_the_file)
{
	struct command command;

	cr_assert(settings_load(
			  &settings,
			  WORDS("--port", "net_null0", "--address=10.0.0.1/8", "--port=net_null1"),
			  SAMPLES "/dedicated-nic.conf", &command),
		  "%s", settings.why);
	cr_assert_not_null(strstr(printed(), "port = net_null0\nport = net_null1\ncores = 2-3\n"));
	cr_assert(strstr(text, "address = 10.0.0.1/8\n") && settings.config.address_count == 1);
}

Test(host, a_mistake_is_refused_with_line_and_cure)
{
	static const char *const cases[][2] = {
		{"port = 3b:00", "f:1: port \"3b:00\": give an interface such as eth1"},
		{"port = /dev/eth1", "a PCI address as `ethtool -i"},
		{"port = 3b:00.0\nport = 0000:3B:00.0,a=1", "0000:3b:00.0 is named twice"},
		{"port = 3b:00.1, 3b:00.0", "put 0000:3b:00.0 in front of 0000:3b:00.1"},
		{"port = net_null0,a=1\nport = 3b:00.0", "put 0000:3b:00.0 in front of net_null0"},
		{"port = net_0 net_1 net_2 net_3 net_4 net_5 net_6 net_7 net_8", "at most 8 ports"},
		{"ports = 3b:00.0", "f:1: there is no key \"ports\" here: did you mean \"port\"?"},
		{"lcores = 2", "did you mean \"cores\"?"},
		{"cores = 5-2", "f:1: cores \"5-2\": give CPU numbers and rising ranges"},
		{"cores = 0-1023", "give at most"},
		{"hugepages = 1024", "with its unit, not a number of pages"},
		{"hugepages = on", "give auto, off, or a size"},
		{"address = 192.0.2.1", "as in 192.0.2.1/24"},
		{"address = 192.0.2.1/255.255.255.0", "give its prefix length"},
		{"address = 192.0.2.1/33", "give its prefix length"},
		{"address = 192.0.2.256/24", "give an address such as"},
		{"address = 224.0.0.1/24", "no interface can have 224.0.0.1"},
		{"address = ::1/128", "no interface can have ::1"},
		{"address = 10.0.0.1/8\naddress = 10.0.0.1/9", "10.0.0.1 is given twice"},
		{"address = 10.0.0.1/8 dev crag0.100", "make VLANs with ip"},
		{"address = 10.0.0.1/8 dev", "give dev one of crag0 to crag7"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		cr_expect_not(accepts(cases[i][0]), "%s", cases[i][0]);
		cr_expect(strstr(settings.why, cases[i][1]), "%s", settings.why);
	}
}

Test(host, interfaces_keep_their_case_come_last_and_are_no_eal_options)
{
	static const char *const wrong[][2] = {
		{"port = eth0, net_null0", "put net_null0 in front of eth0"},
		{"port = eth0\nport = udp:eth0", "eth0 is named twice"},
		{"port = udp:", "give an interface"},
		{"port = eth0,queues=2", "give an interface"},
		{"port = sixteen-letters-", "give an interface"},
		{"port = a,b,c,d,e,f,g,h,i", "at most 8"},
	};

	cr_assert(accepts("port = net_null0, enP1s0\nport = UDP:eth0.100"), "%s", settings.why);
	cr_assert_not_null(
		strstr(printed(), "port = net_null0\nport = enP1s0\nport = udp:eth0.100\n"));
	cr_assert_str_eq(added_to(WORDS("cragd", "--vdev", "net_impair0,loss=1%")),
			 "--vdev=net_null0");
	for (size_t i = 0; i < RTE_DIM(wrong); i++)
		cr_expect(!accepts(wrong[i][0]) && strstr(settings.why, wrong[i][1]), "%s: %s",
			  wrong[i][0], settings.why);
}
