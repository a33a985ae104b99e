/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the file again, and works out what is to change and what must wait for a restart. */
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/reload/private.h"

#define NAMES_MAX 320

/* The reader's warnings come without an argument, and only one thread reads. */
static struct proposal *reading;

static void
add_warning(struct proposal *proposal, const char *format, va_list arguments)
{
	char *warnings = proposal->outcome.warnings, line[WHY_MAX];
	size_t used = strlen(warnings), room = sizeof(proposal->outcome.warnings) - used;

	vsnprintf(line, sizeof(line), format, arguments);
	crag_log("%s", line);
	if ((size_t)snprintf(warnings + used, room, "%s\n", line) >= room)
		warnings[used] = '\0';
}

void
crag_proposal_warn(struct proposal *proposal, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_warning(proposal, format, arguments);
	va_end(arguments);
}

/* A file can have any number of these, and the log has them all. Half of the room is for others. */
static void __attribute__((format(printf, 1, 2))) warn_of_line(const char *format, ...)
{
	char *warnings = reading->outcome.warnings;
	size_t used = strlen(warnings);
	va_list arguments;

	va_start(arguments, format);
	add_warning(reading, format, arguments);
	va_end(arguments);
	if (strlen(warnings) > sizeof(reading->outcome.warnings) / 2)
		warnings[used] = '\0';
}

bool
crag_proposal_refuse(struct proposal *proposal, unsigned int line, const char *format, ...)
{
	char *summary = proposal->outcome.summary;
	size_t size = sizeof(proposal->outcome.summary);
	int used = snprintf(summary, size, "not reloaded: ");
	va_list arguments;

	if (line)
		used += snprintf(summary + used, size - used, "%.150s:%u: ", proposal->file, line);
	va_start(arguments, format);
	vsnprintf(summary + used, size - used, format, arguments);
	va_end(arguments);
	proposal->outcome.refused = true;
	return false;
}

/* A missing file or a drained pipe would read as empty, and so undo every setting. */
static bool
check_file(struct proposal *proposal)
{
	struct stat file;

	if (stat(proposal->file, &file) || access(proposal->file, R_OK))
		return crag_proposal_refuse(
			proposal, 0, "cannot read %.150s (%s): %s", proposal->file, strerror(errno),
			errno == EACCES ? "make it readable for the daemon's user, since not even "
					  "root's daemon can override permissions"
					: "put the settings there");
	return S_ISREG(file.st_mode) ||
	       crag_proposal_refuse(
		       proposal, 0,
		       "the daemon has no file to read again, only %.150s: start it with --config "
		       "FILE; or after `crag up`, run `crag down` and `crag up` with other options",
		       proposal->file);
}

static bool
read_again(struct proposal *proposal, const struct origin *origin)
{
	struct command command;

	reading = proposal;
	proposal->file = origin->file ?: DEFAULT_CONFIG_FILE;
	if (!check_file(proposal))
		return false;
	if (!settings_load_with(&proposal->read, origin->options, proposal->file, &command,
				warn_of_line))
		return crag_proposal_refuse(proposal, 0, "%s", proposal->read.why);
	if (!command.file)
		return crag_proposal_refuse(proposal, 0, "%.150s has just gone: put it back",
					    proposal->file);
	eal_drop_replaced(origin->eal, &proposal->read);
	return true;
}

/* The file must suit the next start too. `devices` is the number that the daemon has now. */
static bool
check_fit(struct proposal *proposal, const struct origin *origin, unsigned int devices)
{
	const struct settings *read = &proposal->read;
	unsigned int named = read->host.port_count + read->config.interface_count;
	struct crag_misfit misfit;

	if (read->config.bond)
		devices = 1;
	else if (named)
		devices = named;
	else if (origin->settings.config.bond)
		devices = CRAG_MAX_DEVICES;
	if (!crag_config_find_misfit(&read->config, devices, &misfit))
		return true;

	unsigned int line = misfit.address
				    ? misfit.address->line
				    : read->lines[setting_named(misfit.key, false) - setting_table];

	return crag_proposal_refuse(proposal, line, "%s", misfit.why);
}

/* Beside other ports, the file's "dev crag1" may not mean the device that has that name now. */
static bool
is_held_back(const struct setting *setting, const struct settings *running,
	     const struct settings *read)
{
	return !strcmp(setting->name, "address") &&
	       (setting_differs(setting_named("port", false), running, read) ||
		setting_differs(setting_named("bond", false), running, read));
}

static void
add_name(char names[NAMES_MAX], const struct setting *setting)
{
	const char *name = setting->flags & SETTING_OF_SERVICE ? "services" : setting->name;
	size_t used = strlen(names);

	if (!(setting->flags & SETTING_OF_SERVICE) || !strstr(names, name))
		snprintf(names + used, NAMES_MAX - used, "%s%s", used ? ", " : "", name);
}

void
crag_keep_class_numbers(struct crag_qos *next, const struct crag_qos *old)
{
	uint32_t kept = 1, were = 1, all = (2u << CRAG_QOS_CLASSES) - 1;

	for (unsigned int i = 0; i < next->count; i++) {
		next->classes[i].number = 0;
		for (unsigned int j = 0; j < old->count; j++) {
			were |= 1u << old->classes[j].number;
			if (!strcmp(next->classes[i].name, old->classes[j].name))
				next->classes[i].number = old->classes[j].number;
		}
		kept |= 1u << next->classes[i].number;
	}
	for (unsigned int i = 0; i < next->count; i++) {
		/* The lane of a service that has just gone may still have its QPs. */
		if (!next->classes[i].number)
			next->classes[i].number = __builtin_ctz((all & ~kept & ~were) ?: ~kept);
		kept |= 1u << next->classes[i].number;
	}
}

bool
crag_proposal_make(struct proposal *proposal, const struct origin *origin,
		   const struct settings *running, unsigned int devices)
{
	const struct settings *read = &proposal->read;
	struct crag_config *next = &proposal->next.config;
	char applied[NAMES_MAX] = "", waiting[NAMES_MAX] = "";

	if (!read_again(proposal, origin) || !check_fit(proposal, origin, devices))
		return false;
	proposal->next = *running;
	for (const struct setting *setting = setting_table; setting->name; setting++) {
		bool waits = setting->reload.way == RELOAD_BY_RESTART ||
			     is_held_back(setting, running, read);

		if (setting_differs(setting, running, read))
			add_name(waits ? waiting : applied, setting);
		if (!waits)
			setting_copy(setting, next, &read->config);
	}
	crag_keep_class_numbers(&next->qos, &running->config.qos);
	if (*waiting)
		crag_proposal_warn(
			proposal,
			"these changes need a restart: %s. Run `crag restart` to apply them",
			waiting);
	if (next->qos.enabled != running->config.qos.enabled &&
	    next->qos.enabled != origin->settings.config.qos.enabled &&
	    devices > next->interface_count)
		crag_proposal_warn(proposal,
				   "qos is %s, but the NIC's transmit ring keeps its length until "
				   "`crag restart`",
				   next->qos.enabled ? "on" : "off");
	snprintf(proposal->outcome.summary, sizeof(proposal->outcome.summary),
		 "reloaded %.150s, and changed %s", proposal->file,
		 *applied ? applied : "no setting");
	return true;
}
