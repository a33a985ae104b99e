/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands, on DPDK's cmdline library, which gives the prompt its completion and history. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmdline.h>
#include <cmdline_parse_string.h>
#include <cmdline_socket.h>

#include "daemon/base/log.h"
#include "session.h"
#include "show.h"

#define PROMPT "crag-perf> "
#define MAX_LINE 512
#define MAX_WORDS 4
#define MAX_COMMANDS 40

struct shell {
	struct perf_session *session;
	bool ok; /* of the latest command */
	bool quit;
	unsigned int count;
	struct entry {
		struct shell *shell;
		const struct verb *verb;
		const struct perf_setting *setting;
		char pattern[64];
		char help[160];
		unsigned int words;
		cmdline_parse_token_string_t tokens[MAX_WORDS];
	} entries[MAX_COMMANDS];
	cmdline_parse_inst_t *context[MAX_COMMANDS + 1];
};

struct verb {
	const char *pattern; /* a word in capitals stands for any; '#' parts the choices */
	bool (*run)(const struct entry *entry, const char *last_word);
	const char *help; /* NULL for another spelling of the one before */
};

#define VERB(name) static bool name(const struct entry *entry, const char *word __rte_unused)

VERB(do_start)
{
	return perf_session_start(entry->shell->session);
}

VERB(do_stop)
{
	return perf_session_stop(entry->shell->session);
}

VERB(do_run)
{
	return perf_session_run(entry->shell->session);
}

VERB(do_set)
{
	struct perf_session *session = entry->shell->session;

	if (!session->running)
		return perf_plan_set(&session->plan, entry->setting, word);
	crag_log("traffic is running: stop it first");
	return false;
}

VERB(do_show_config)
{
	perf_plan_print(&entry->shell->session->plan);
	return true;
}

VERB(do_show_stats)
{
	return perf_show_port_stats(entry->shell->session->options);
}

VERB(do_clear)
{
	return perf_clear_port_stats(entry->shell->session->options);
}

VERB(do_show_qp)
{
	uint32_t qpn = 0;

	return (!strcmp(word, "qp") || !strcmp(word, "all") ||
		perf_read_count("QP", word, 1, (1 << 24) - 1, &qpn)) &&
	       perf_show_qps(entry->shell->session->options, qpn);
}

VERB(do_sleep)
{
	double seconds;

	(void)entry;
	if (!perf_read_seconds("sleep", word, &seconds))
		return false;
	perf_sleep(seconds);
	return true;
}

VERB(do_help)
{
	for (const struct entry *each = entry->shell->entries; !each->setting; each++)
		if (each->verb->help)
			printf("  %-25s%s\n", each->verb->pattern, each->verb->help);
	perf_settings_help("set ", stdout);
	return true;
}

VERB(do_quit)
{
	return entry->shell->quit = true;
}

static const struct verb verbs[] = {
	{"start", do_start, "start the traffic, with the first size"},
	{"stop", do_stop, "stop it, check the bytes, and show the result"},
	{"run", do_run, "measure each size for the set seconds"},
	{"show port stats", do_show_stats,
	 "show the totals since clear, and the rates since the last show"},
	{"show port stats all#0", do_show_stats, NULL},
	{"clear port stats", do_clear, "reset the totals; clear alone does the same"},
	{"clear port stats all#0", do_clear, NULL},
	{"clear", do_clear, NULL},
	{"show qp", do_show_qp, "list the QPs of the latest test"},
	{"show qp NUMBER", do_show_qp, "show one QP"},
	{"show config", do_show_config, "show the settings"},
	{"sleep SECONDS", do_sleep, "wait"},
	{"help", do_help, "show this list; Tab completes, and ? explains"},
	{"quit", do_quit, "stop the traffic, and exit"},
};

static void
dispatch(void *parsed, struct cmdline *line, void *data)
{
	const cmdline_fixed_string_t *words = parsed;
	const struct entry *entry = data;

	entry->shell->ok = entry->verb->run(entry, words[entry->words - 1]);
	if (entry->shell->quit)
		cmdline_quit(line);
}

/* Completes the next entry, whose pattern is filled in. */
static bool
add_entry(struct shell *shell, const struct verb *verb, const char *help)
{
	struct entry *entry = &shell->entries[shell->count];
	cmdline_parse_inst_t *command =
		calloc(1, sizeof(*command) + sizeof(void * [MAX_WORDS + 1]));

	if (!command)
		return perf_failed("allocate memory for the commands");
	entry->shell = shell;
	entry->verb = verb;
	snprintf(stpcpy(entry->help, entry->pattern), sizeof(entry->help) - sizeof(entry->pattern),
		 ": %s", help);
	for (char *bar; (bar = strchr(entry->help, '#'));)
		*bar = '|';
	for (char *rest = entry->pattern; rest; entry->words++) {
		cmdline_parse_token_string_t *token = &entry->tokens[entry->words];
		const char *word = strsep(&rest, " ");

		token->hdr.ops = &cmdline_token_string_ops;
		token->hdr.offset = entry->words * sizeof(cmdline_fixed_string_t);
		token->string_data.str = *word >= 'A' && *word <= 'Z' ? NULL : word;
		command->tokens[entry->words] = &token->hdr;
	}
	command->f = dispatch;
	command->data = entry;
	command->help_str = entry->help;
	shell->context[shell->count++] = command;
	return true;
}

static bool
add_entries(struct shell *shell)
{
	static const struct verb set = {.run = do_set};
	const char *help = NULL;
	bool ok = true;

	for (size_t i = 0; ok && i < RTE_DIM(verbs); i++) {
		struct entry *entry = &shell->entries[shell->count];

		help = verbs[i].help ?: help;
		snprintf(entry->pattern, sizeof(entry->pattern), "%s", verbs[i].pattern);
		ok = add_entry(shell, &verbs[i], help);
	}
	for (const struct perf_setting *setting = perf_settings; ok && setting->name; setting++) {
		struct entry *entry = &shell->entries[shell->count];

		entry->setting = setting;
		snprintf(entry->pattern, sizeof(entry->pattern), "set %s %s", setting->name,
			 setting->argument);
		ok = add_entry(shell, &set, setting->help);
	}
	return ok;
}

/* Stops at the first command that fails. */
static bool
execute_file(struct shell *shell, const char *path)
{
	FILE *file = fopen(path, "re");
	struct cmdline *line = file ? cmdline_new(shell->context, "", -1, -1) : NULL;
	char *text = NULL, command[MAX_LINE];
	size_t room = 0;

	shell->ok = line;
	if (!line)
		crag_log("cannot open %s (%s): name a readable file with --cmdline-file", path,
			 strerror(errno));
	for (int n = 1; shell->ok && !shell->quit && getline(&text, &room, file) > 0; n++) {
		int length = (int)strcspn(text, "#\r\n");

		if ((int)strspn(text, " \t") >= length)
			continue;
		if (snprintf(command, sizeof(command), "%.*s\n", length, text) >=
			    (int)sizeof(command) ||
		    cmdline_parse(line, command) < 0) {
			crag_log("%s:%d: \"%.*s\" is not a command: try help at the prompt of -i",
				 path, n, length, text);
			shell->ok = false;
		} else if (!shell->ok) {
			crag_log("%s:%d: \"%.*s\" failed", path, n, length, text);
		}
	}
	free(text);
	cmdline_free(line);
	if (file)
		fclose(file);
	return shell->ok;
}

static bool
execute_prompt(struct shell *shell)
{
	struct cmdline *line = cmdline_stdin_new(shell->context, PROMPT);

	if (!line)
		return perf_failed("open the prompt");
	cmdline_interact(line);
	cmdline_stdin_exit(line);
	if (!shell->quit)
		putchar('\n');
	return true;
}

/* What a file leaves undone is done as if there had been no file. */
static bool
finish_file(struct perf_session *session)
{
	if (session->running)
		perf_sleep(session->plan.seconds);
	return session->has_run || !session->end || perf_session_run(session);
}

bool
perf_shell(struct perf_session *session)
{
	const struct perf_options *options = session->options;
	struct shell shell = {.session = session};
	bool ok = add_entries(&shell) &&
		  (!options->cmdline_file || execute_file(&shell, options->cmdline_file));

	if (ok && !shell.quit)
		ok = options->interactive ? execute_prompt(&shell) : finish_file(session);
	if (session->running)
		perf_session_stop(session);
	while (shell.count)
		free(shell.context[--shell.count]);
	return ok && !session->failed;
}
