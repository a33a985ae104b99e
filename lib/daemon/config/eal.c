/* SPDX-License-Identifier: BSD-3-Clause */
#include "daemon/config/eal.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_pci.h>

#include "abi/socket.h"
#include "daemon/base/dpdk_log.h"
#include "daemon/base/log.h"
#include "daemon/base/signals.h"
#include "impair/impair.h"
#include "port/port.h"

#define HUGEPAGES_NEEDED (128ull << 20)
#define MAX_DEFAULTS 14

/* No device has this address. An empty list of allowed ones would mean all. */
#define NO_NIC "ffff:ff:1f.7"

static cpu_set_t started_on;
static bool has_predecessor;

static struct {
	const char *iova_option; /* NULL unless NICs are deferred */
	const char *nics[RTE_MAX_ETHPORTS];
	unsigned int count;
} deferred;

/* A short option may have its value attached, and a long one may have it after "=". */
bool
crag_eal_has_option(int argc, char **argv, const char *const *names)
{
	for (int i = 1; i < argc; i++) {
		for (const char *const *name = names; *name; name++) {
			size_t length = strlen(*name);

			if (!strncmp(argv[i], *name, length) &&
			    (length == 2 || !argv[i][length] || argv[i][length] == '='))
				return true;
		}
	}
	return false;
}

#define HAS CRAG_EAL_HAS

static unsigned long long
read_number(const char *folder, const char *name)
{
	char text[256];

	snprintf(text, sizeof(text), "%s/%s", folder, name);

	FILE *file = fopen(text, "re");

	if (!file)
		return 0;
	if (!fgets(text, sizeof(text), file))
		text[0] = '\0';
	fclose(file);
	return strtoull(text, NULL, 10);
}

uint64_t
crag_eal_free_hugepages(void)
{
	unsigned long long free_kb = 0;
	glob_t sizes;

	if (glob("/sys/kernel/mm/hugepages/hugepages-*kB", 0, NULL, &sizes))
		return 0;
	for (size_t i = 0; i < sizes.gl_pathc; i++) {
		const char *folder = sizes.gl_pathv[i];

		free_kb += strtoull(strrchr(folder, '-') + 1, NULL, 10) *
			   (read_number(folder, "free_hugepages") -
			    read_number(folder, "resv_hugepages"));
	}
	globfree(&sizes);
	return free_kb << 10;
}

static bool
has_free_hugepages(void)
{
	return crag_eal_free_hugepages() >= HUGEPAGES_NEEDED;
}

void
crag_eal_start_beside_predecessor(void)
{
	has_predecessor = true;
}

bool
crag_eal_lacks_room_for_two(uint64_t needed)
{
	uint64_t spare = crag_eal_free_hugepages();

	if (!has_predecessor || spare >= needed)
		return false;
	crag_log("it needs %" PRIu64 " MiB of hugepages beside the old daemon's, and %" PRIu64
		 " are free: reserve that many more, with dpdk-hugepages.py or vm.nr_hugepages",
		 needed >> 20, spare >> 20);
	return true;
}

static int
last_cpu(void)
{
	int cpu = CPU_SETSIZE - 1;

	while (cpu && !CPU_ISSET(cpu, &started_on))
		cpu--;
	return cpu;
}

static int
add_defaults(int argc, char **argv, bool quiet, char **added)
{
	static char lcores[32];
	int n = 0;

	if (!HAS("-l", "-c", "--lcores")) {
		snprintf(lcores, sizeof(lcores), "--lcores=0@%d", last_cpu());
		added[n++] = lcores;
	}
	/* DPDK would otherwise take every NIC that is bound to one of its drivers. */
	if (!HAS("-a", "--allow", "--no-pci"))
		added[n++] = "--no-pci";
	if (!HAS("--no-huge", "--in-memory", "--huge-dir", "--socket-mem", "--legacy-mem")) {
		bool huge = has_free_hugepages();

		added[n++] = huge ? "--in-memory" : "--no-huge";
		if (!huge && !HAS("-m"))
			added[n++] = "-m256";
		if (!huge && !quiet)
			crag_log(
				"under 128 MiB of hugepages are free, so running without: for full "
				"speed, and for a PCI NIC, run dpdk-hugepages.py --setup 1G");
	}
	/* No other process shares the daemon's DPDK state, so it leaves no files. */
	if (!HAS("--no-shconf", "--in-memory", "--file-prefix"))
		added[n++] = "--no-shconf";
	/* But for the socket of its telemetry, which a quiet program has no use for. */
	if (quiet && !HAS("--telemetry", "--no-telemetry"))
		added[n++] = "--no-telemetry";
	if (!HAS("--log-level")) {
		/* Telemetry warns that it has no old commands. No name may match both patterns. */
		added[n++] = "--log-level=lib.[!t]*:warning";
		added[n++] = "--log-level=lib.t*:error";
		/* It warns that secondary processes cannot work, and Crag has none. */
		added[n++] = "--log-level=pmd.net.memif:error";
	}
	return n;
}

/* The value of the -a or --allow that begins at argv[i], or NULL. */
static const char *
allowed_device(int argc, char **argv, int i)
{
	if (!strcmp(argv[i], "-a") || !strcmp(argv[i], "--allow"))
		return i + 1 < argc ? argv[i + 1] : NULL;
	if (!strncmp(argv[i], "--allow=", strlen("--allow=")))
		return argv[i] + strlen("--allow=");
	return strncmp(argv[i], "-a", 2) ? NULL : argv[i] + 2;
}

/* DPDK would pass over such a NIC, mostly without a word, and shift the others' numbers. */
static int
check_nics(int argc, char **argv)
{
	/* With an IOMMU, one who asks for small pages can do with them. */
	bool has_memory = HAS("--no-huge", "--huge-dir") || has_free_hugepages();
	char why[CRAG_WHY_MAX];

	if (!has_memory && deferred.iova_option && crag_eal_lacks_room_for_two(HUGEPAGES_NEEDED))
		return -ENOMEM;
	for (int i = 1; i < argc && !HAS("--no-pci"); i++) {
		const char *device = allowed_device(argc, argv, i);
		int err = device ? crag_port_check_pci(CRAG_PCI_DEVICES, device, has_memory, why,
						       sizeof(why))
				 : 0;

		if (err) {
			crag_log("%s", why);
			return err;
		}
		if (device && crag_port_doubt_pci("", device, why, sizeof(why)))
			crag_log("%s", why);
	}
	return 0;
}

void
crag_eal_defer_nics(enum rte_iova_mode iova)
{
	deferred.iova_option = iova == RTE_IOVA_PA ? "--iova-mode=pa" : "--iova-mode=va";
}

/* Takes the NICs out of the options, and returns how many of those there are then. */
static int
defer_nics(int argc, char **argv)
{
	int kept = 1;

	if (!deferred.iova_option)
		return argc;
	for (int i = 1; i < argc; i++) {
		const char *device = allowed_device(argc, argv, i);

		if (!device || deferred.count == RTE_DIM(deferred.nics)) {
			argv[kept++] = argv[i];
			continue;
		}
		deferred.nics[deferred.count++] = device;
		i += device == argv[i + 1];
	}
	argv[kept++] = "--allow=" NO_NIC;
	argv[kept++] = (char *)deferred.iova_option;
	return kept;
}

/* A setting may leave the domain out. */
static const char *
find_deferred(const char *device)
{
	struct rte_pci_addr wanted, each;
	char address[32];

	if (sscanf(device, "%31[^,]", address) != 1 || rte_pci_addr_parse(address, &wanted))
		return NULL;
	for (unsigned int i = 0; i < deferred.count; i++)
		if (sscanf(deferred.nics[i], "%31[^,]", address) == 1 &&
		    !rte_pci_addr_parse(address, &each) && !rte_pci_addr_cmp(&wanted, &each))
			return deferred.nics[i];
	return NULL;
}

bool
crag_eal_defers_only(const char *const *devices, unsigned int count)
{
	unsigned int found = 0;

	for (unsigned int i = 0; i < count; i++)
		found += !!find_deferred(devices[i]);
	return found == count && count == deferred.count;
}

int
crag_eal_probe(const char *device)
{
	int err = rte_dev_probe(find_deferred(device));

	if (err)
		crag_log("DPDK cannot take the NIC %.*s (%s): see its message in the log",
			 (int)strcspn(device, ","), device, rte_strerror(abs(err)));
	return err;
}

int
crag_eal_init(int argc, char **argv, bool quiet)
{
	if (check_nics(argc, argv))
		return -ENODEV;

	char **all = calloc(argc + MAX_DEFAULTS, sizeof(*all));
	char why[CRAG_WHY_MAX];
	sigset_t signals;

	if (!all)
		return -ENOMEM;
	/* Every thread inherits this, DPDK's too. The control thread takes them from a signalfd. */
	crag_stop_signals(&signals);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	sched_getaffinity(0, sizeof(started_on), &started_on);
	memcpy(all, argv, argc * sizeof(*all));

	int count = crag_impair_take_options(
		defer_nics(argc + add_defaults(argc, argv, quiet, all + argc), all), all, why,
		sizeof(why));

	if (count < 0) {
		crag_log("%s", why);
		free(all);
		return count;
	}

	/* DPDK's mlx and mana drivers must get the system's verbs, also after `crag activate`. */
	dlopen(CRAG_STOCK_VERBS, RTLD_LAZY);
	crag_dpdk_log_open();

	int taken = rte_eal_init(count, all);
	int err = 0;

	if (taken < 0) {
		err = rte_errno ? -rte_errno : -EINVAL;
		crag_log("DPDK did not start (%s): see its message above, and check the options "
			 "before \"--\"",
			 rte_strerror(rte_errno));
	} else if (taken != count - 1) {
		err = -EINVAL;
		crag_log("\"%s\" is not an EAL option: Crag's own options go after \"--\"",
			 all[taken + 1]);
	}
	free(all);
	return err;
}

void
crag_thread_step_aside(const char *name)
{
	cpu_set_t others = started_on;
	unsigned int lcore;

	RTE_LCORE_FOREACH(lcore) {
		rte_cpuset_t taken = rte_lcore_cpuset(lcore);

		CPU_AND(&taken, &taken, &others);
		CPU_XOR(&others, &others, &taken);
	}
	sched_setaffinity(0, sizeof(others), CPU_COUNT(&others) ? &others : &started_on);
	pthread_setname_np(pthread_self(), name);
}
