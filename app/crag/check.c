/* SPDX-License-Identifier: BSD-3-Clause */
/* crag check: whether this host is set up for the settings that cragd would run with. */
#include "check.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "library_path.h"

void
finding(struct check *check, enum verdict verdict, const char *subject, const char *format, ...)
{
	static const char *const words[] = {[FINE] = "ok", [WARN] = "WARN", [FAIL] = "FAIL"};
	va_list args;

	check->warnings += verdict == WARN;
	check->failures += verdict == FAIL;
	printf("%-5s %-10s ", words[verdict], subject);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void
cure(const char *format, ...)
{
	va_list args;

	printf("%17scure: ", "");
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void
cure_by_setting(const struct check *check, const char *key, const char *value, const char *remark)
{
	struct stat file;

	/* The first line is above every section. */
	if (!stat(check->file, &file) && file.st_size)
		cure("sed -i -e '1i %s = %s' -e '/^[^#;[:alnum:]]*%s\\b/Id' '%s'%s", key, value,
		     key, check->file, remark);
	else
		cure("echo '%s = %s' >>'%s'%s", key, value, check->file, remark);
}

void
cure_by_kernel_option(const char *name, const char *options)
{
	cure("echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX %s\"' "
	     ">/etc/default/grub.d/crag-%s.cfg && update-grub  # then reboot",
	     options, name);
}

static void
take_port(struct check *check, const char *device)
{
	struct check_port *port = &check->ports[check->port_count++];
	const char *interface = strstr(device, ",iface=");

	*port = (struct check_port){.node = NO_NODE};
	sscanf(device, "%63[^,\"]", port->name);

	const char *name = port->name + (strncmp(port->name, "udp:", 4) ? 0 : 4);

	port->is_pci = strchr(name, ':');
	port->is_shared = !port->is_pci && strncmp(device, "net_", 4) != 0;
	if (port->is_shared)
		sscanf(name, "%15s", port->interface);
	/* Other drivers make the interface that they name. */
	if (interface && (!strncmp(device, "net_af_", 7) || !strncmp(device, "net_pcap", 8)))
		sscanf(interface, ",iface=%15[^,\"]", port->interface);
	port->pins = !strncmp(device, "net_af_xdp", 10);
}

static uint64_t
parse_size(const char *text)
{
	static const char units[] = "KMGT";
	char *end;
	uint64_t number = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, *end) : NULL;

	return unit ? number << 10 * (unit - units + 1) : number;
}

static void
take_setting(struct check *check, const char *key, const char *value)
{
	if (!strcmp(key, "port") && check->port_count < CRAG_MAX_DEVICES)
		take_port(check, value + strspn(value, "\"'"));
	else if (!strcmp(key, "cores"))
		check->cores = parse_cpus(value);
	else if (!strcmp(key, "hugepages"))
		check->no_hugepages = !(check->hugepages = parse_size(value));
	else if (!strcmp(key, "mtu"))
		check->mtu = strtoul(value, NULL, 10);
	else if (!strcmp(key, "bond"))
		check->bond = !strcmp(value, "on");
	else if (!strcmp(key, "idle"))
		check->yields_cpu = !strcmp(value, "auto") ? check_shares_all(check)
							   : strcmp(value, "spin") != 0;
}

/* Asking cragd keeps one reader of the file, and DPDK out of this program. `argv[0]` is spare. */
static bool
learn_settings(struct check *check, char **argv)
{
	char daemon[PATH_MAX], key[32], value[CHECK_TEXT], *line = NULL;
	size_t size = 0;
	int ends[2], status;
	pid_t child = -1;

	if (pipe(ends) || (child = fork()) < 0)
		err(EXIT_FAILURE, "cannot ask cragd for its settings");
	if (!child) {
		find_daemon(daemon);
		dup2(ends[1], STDOUT_FILENO);
		argv[0] = daemon;
		execv(daemon, argv);
		err(EXIT_FAILURE, "install cragd beside crag: cannot run %s", daemon);
	}
	close(ends[1]);

	FILE *in = fdopen(ends[0], "r");

	while (in && getline(&line, &size, in) > 0)
		if (sscanf(line, "%31s = %4095[^\n]", key, value) == 2)
			take_setting(check, key, value);
	free(line);
	if (in)
		fclose(in);
	return waitpid(child, &status, 0) == child && !status && in;
}

/* Of "OPTION=VALUE" or "OPTION VALUE" at the front of `words`. */
static const char *
value_of(const char *option, char **words)
{
	size_t length = strlen(option);

	if (strncmp(*words, option, length) != 0)
		return NULL;
	return (*words)[length] == '=' ? *words + length + 1 : (*words)[length] ? NULL : words[1];
}

int
command_check(int argc, char **argv)
{
	static struct check check = {.root = "", .file = "/etc/crag/crag.conf"};
	char **options = calloc(argc + 2, sizeof(*options)), **next = options + 1;

	if (!options)
		err(EXIT_FAILURE, "cannot allocate memory for the options");
	*next++ = "--check-config";
	for (char **word = argv + 1; *word; word++) {
		const char *root = value_of("--root", word);

		check.file = value_of("--config", word) ?: check.file;
		if (root) {
			check.root = root;
			word += root == word[1];
		} else {
			*next++ = *word;
		}
	}

	bool has_root = file_exists(&check, "/sys/devices");
	bool known = has_root && learn_settings(&check, options);

	free(options);
	if (!has_root)
		return usage_error("there is no sysfs: mount it, or give --root a folder that "
				   "holds sys and proc");
	if (!known)
		return EXIT_USAGE;
	if (!check.port_count) {
		finding(&check, FAIL, "port",
			"no port is set: write port = INTERFACE or port = PCI-ADDRESS into %s, or "
			"try one with --port",
			check.file);
		cure("dpdk-devbind.py --status-dev net  # lists the NICs");
	}
	for (unsigned int i = 0; i < check.port_count; i++)
		check_port(&check, &check.ports[i]);
	if (!check_shares_all(&check)) {
		check_arp(&check);
		check_mtu(&check);
	}
	if (!check_shares_all(&check) || check.hugepages)
		check_hugepages(&check);
	check_cores(&check);
	check_rights(&check);
	printf("\n%u failure%s to fix before cragd can start, %u warning%s\n", check.failures,
	       check.failures == 1 ? "" : "s", check.warnings, check.warnings == 1 ? "" : "s");
	return check.failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
