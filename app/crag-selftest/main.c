/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * crag selftest: its command line. `crag` starts this program with Crag's libraries, which it
 * cannot load itself.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "commands.h"
#include "host.h"
#include "options.h"
#include "test.h"

static const char *
make_key(void)
{
	static char key[KEY_MAX + 1];
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		err(EXIT_FAILURE, "cannot make a key, so give one with --key");
	snprintf(key, sizeof(key), "%016" PRIx64, bits);
	return key;
}

/* A listener needs no daemon, since it may be on a hardware NIC. */
static bool
open_devices(struct test *test, const char *name, bool listens)
{
	if (listens && !name) {
		while (test->device_count < CRAG_MAX_DEVICES &&
		       !device_open(&test->devices[test->device_count], test->device_count))
			test->device_count++;
	} else if (!(test->device_count = devices_open(test->devices, name))) {
		return false;
	}
	for (unsigned int i = 0; i < test->device_count; i++)
		if (!observer_begin(&test->observers[i], &test->devices[i]))
			return !device_print_error(&test->devices[i]);
	return true;
}

static int
check_options(const struct test *test, const char *memory)
{
	const char *key = test->options.key;

	if (!test->options.shared_memory && strcmp(memory, "heap") != 0)
		return usage_error("--memory takes heap or shared, not '%s'", memory);
	if (key && (!*key || strlen(key) > KEY_MAX))
		return usage_error("--key takes 1 to %d characters", KEY_MAX);
	return 0;
}

int
main(int argc, char **argv)
{
	static struct test test = {.options.timeout = 3, .seconds = 0.1};
	const char *host = NULL, *name = NULL, *memory = "heap";
	unsigned long port = DEFAULT_PORT;
	bool listens = false;
	const struct option_row options[] = {
		{"listen", 'l', .flag = &listens},
		{"key", 'k', .text = &test.options.key},
		{"port", 'p', .number = &port, .least = 1, .most = UINT16_MAX},
		{"seconds", 's', .seconds = &test.seconds, .least = 0, .most = 3600},
		{"timeout", 'W', .seconds = &test.options.timeout, .least = 0.01, .most = 60},
		{"memory", .text = &memory},
		{"device", 'd', .text = &name},
		{0},
	};

	program_invocation_short_name = "crag";
	if (options_parse(argc, argv, options, &host))
		return EXIT_USAGE;
	test.options.shared_memory = !strcmp(memory, "shared");
	test.address.any.sa_family = AF_INET6;
	test.has_address = host;

	int status = check_options(&test, memory)
			     ?: host ? host_look_up(host, AF_UNSPEC, &test.address)
				     : 0;

	if (status || !open_devices(&test, name, listens))
		return status ?: EXIT_FAILURE;
	if (listens && name && !host)
		test.has_address = observer_address(test.observers, &test.address);
	test.address.v4.sin_port = htons(port);
	test.options.key = test.options.key ?: make_key();
	observer_print_host();
	status = listens ? test_listen(&test) : test_call(&test);
	for (unsigned int i = 0; i < test.device_count; i++)
		observer_end(&test.observers[i]);
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
