/* SPDX-License-Identifier: BSD-3-Clause */
#include "options.h"

#include <stdlib.h>

#include "abi/socket.h"
#include "daemon/base/log.h"
#include "daemon/config/values.h"
#include "impair/link.h"

#define DEFAULT_TCP_PORT 18600

static const char usage[] =
	"Usage: crag-perf pair [OPTION]...\n"
	"       crag-perf [EAL options] -- [--server | --client ADDRESS] [OPTION]...\n"
	"       crag-perf --attach [--server | --client ADDRESS] [OPTION]...\n"
	"\n"
	"Measures RC traffic, and checks the bytes that it moved.\n"
	"\n"
	"  pair                     two devices joined by memif, a core each\n"
	"  EAL options              one device on the port that they name, as for cragd\n"
	"  --attach                 be a plain client of a running cragd; otherwise the load runs\n"
	"                           on the engine's lcore, through the same rings\n"
	"  --server [--once]        wait for clients, which choose the test; --once serves one\n"
	"  --client ADDRESS         test against that server; with no role, run both ends\n"
	"\n"
	"  -i, --interactive        take commands at a prompt: try help\n"
	"  --cmdline-file FILE      take commands from FILE first\n"
	"  --stats-period S         show the port's statistics every S seconds\n"
	"  --json                   print one JSON object per line\n"
	"  --address ADDRESS/LEN    give crag0 this address at the start\n"
	"  --tcp-port N             where the server listens (18600)\n"
	"  --device NAME, --gid N   the device (crag0), and its GID (that of the TCP connection)\n"
	"  --user NAME              as root: open the device as this user\n"
	"  --impair KEY=VALUE,...   give a pair a bad link, in each direction, with net_impair's\n"
	"                           arguments: loss=1%,delay=50us or paths=8,skew=50us\n"
	"  --loss PERCENT           the same as --impair loss=PERCENT%\n"
	"  --help, --version\n"
	"\n"
	"cragd's options, such as --mtu and --config, apply to a device that crag-perf runs.\n"
	"\n"
	"The test:\n";

struct words {
	char **next;
	const char *word;
	size_t length;	   /* of its name, dashes included */
	const char *value; /* what follows its '=', if anything does */
};

static _Noreturn void
give_up(const char *word, const char *why)
{
	crag_log("\"%s\" %s: see crag-perf --help", word, why);
	exit(PERF_EXIT_USAGE);
}

static bool
is(const struct words *words, const char *name)
{
	return words->length == strlen(name) + 2 && !strncmp(words->word, "--", 2) &&
	       !strncmp(words->word + 2, name, strlen(name));
}

static bool
has_value(const struct words *words)
{
	return words->value || (*words->next && **words->next != '-');
}

static const char *
value(struct words *words)
{
	if (!words->value && (!*words->next || !strncmp(*words->next, "--", 2)))
		give_up(words->word, "needs a value");
	return words->value ?: *words->next++;
}

static bool
read_user(const char *text, uid_t *uid)
{
	const struct passwd *user = getpwnam(text);

	if (user)
		*uid = user->pw_uid;
	else
		crag_log("user \"%s\": give the name of one that exists, such as nobody", text);
	return user;
}

static bool
read_loss(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end != text && !*end && *percent >= 0 && *percent <= 50)
		return true;
	crag_log("loss \"%s\": give a percentage from 0 to 50, such as 0.1", text);
	return false;
}

static bool
take_flag(struct perf_options *options, const struct words *words)
{
	bool *flag = is(words, "server")   ? &options->server
		     : is(words, "attach") ? &options->attach
		     : is(words, "once")   ? &options->once
		     : is(words, "json")   ? &options->json
					   : NULL;

	if (is(words, "interactive") || !strcmp(words->word, "-i"))
		flag = &options->interactive;
	if (flag && words->value)
		give_up(words->word, "takes no value");
	if (flag)
		*flag = true;
	return flag;
}

/* Returns whether the option is one of crag-perf's own. */
static bool
take_own(struct perf_options *options, struct words *words)
{
	const struct perf_setting *setting = perf_settings;
	bool ok = true;

	while (setting->name && !is(words, setting->name))
		setting++;
	if (setting->name)
		ok = perf_plan_set(&options->plan, setting,
				   is(words, "latency") && !has_value(words) ? "on" : value(words));
	else if (is(words, "client"))
		options->client = value(words);
	else if (is(words, "cmdline-file"))
		options->cmdline_file = value(words);
	else if (is(words, "device"))
		options->device = value(words);
	else if (is(words, "stats-period"))
		ok = perf_read_seconds("stats-period", value(words), &options->stats_period);
	else if (is(words, "tcp-port"))
		ok = perf_read_count("tcp-port", value(words), 1, UINT16_MAX, &options->tcp_port);
	else if (is(words, "gid"))
		ok = perf_read_count("gid", value(words), 0, CRAG_MAX_GIDS - 1, &options->gid);
	else if (is(words, "user"))
		ok = read_user(value(words), &options->user);
	else if (is(words, "loss"))
		ok = read_loss(value(words), &options->loss);
	else if (is(words, "impair"))
		options->impair = value(words);
	else
		return take_flag(options, words);
	if (!ok)
		exit(PERF_EXIT_USAGE);
	return true;
}

static bool
is_of_cragd(const struct words *words)
{
	for (const struct setting *setting = setting_table; setting->name; setting++)
		if (is(words, setting->name))
			return true;
	return is(words, "config");
}

static void
check_mode(const struct perf_options *options, const char *of_cragd, bool addressed)
{
	bool foreign = options->attach && !options->pair;

	if (options->pair + options->server + !!options->client > 1)
		give_up(options->server ? "--server" : "--client",
			"conflicts with another role: give only one of pair, --server and "
			"--client");
	if (options->once && !options->server)
		give_up("--once", "needs --server");
	if ((options->loss > 0 || options->impair) && !options->pair)
		give_up(options->impair ? "--impair" : "--loss",
			"works only with pair; otherwise use the virtual device net_impair");
	if (options->pair && addressed)
		give_up("--address", "does not work with pair, which sets its own addresses");
	if (foreign && (of_cragd || options->eal_count > 1))
		give_up(of_cragd ?: options->eal[1],
			"does not work with --attach, which cannot change the running daemon");
	if (!options->attach && strcmp(options->device, CRAG_FIRST_DEVICE) != 0)
		give_up("--device", "needs --attach");
	if (!perf_test_check(&options->plan.test))
		exit(PERF_EXIT_USAGE);
}

/* Here a mistake is reported once, and not by both ends as they start. */
static void
read_impairment(struct perf_options *options)
{
	struct crag_impair_config link;
	char port[2] = "", why[CRAG_WHY_MAX];

	if (crag_impair_parse(options->impair ?: "", &link, port, sizeof(port), why, sizeof(why))) {
		crag_log("%s", why);
		exit(PERF_EXIT_USAGE);
	}
	if (*port)
		give_up("--impair", "acts on the pair's own ports, so leave out port=");
	if (link.loss > 0 && options->loss > 0)
		give_up("--loss", "conflicts with loss= in --impair, so give only one");
	options->seed = link.seed;
}

static void
read_words(struct perf_options *options, char **first, int most)
{
	char *for_cragd[most + 3];
	bool addressed = false;
	struct command command;
	int count = 0;

	if (options->pair) {
		for_cragd[count++] = "--mtu=4200";
		for_cragd[count++] = "--idle=spin";
	}

	int presets = count;

	for (struct words words = {.next = first}; *words.next;) {
		char *word = *words.next++;

		words.word = word;
		words.length = strcspn(word, "=");
		words.value = word[words.length] ? word + words.length + 1 : NULL;
		if (take_own(options, &words))
			continue;
		if (!is_of_cragd(&words))
			give_up(word, "is not an option (EAL options go before \"--\")");
		addressed |= is(&words, "address");
		for_cragd[count++] = word;
		if (!words.value && has_value(&words))
			for_cragd[count++] = *words.next++;
	}
	for_cragd[count] = NULL;
	check_mode(options, for_cragd[presets], addressed);
	read_impairment(options);
	/* Clients that share the engines' cores need engines that notice it. */
	if (options->pair && options->attach)
		for_cragd[1] = "--idle=auto";
	if (!settings_load(&options->daemon, for_cragd, "/dev/null", &command)) {
		crag_log("%s", options->daemon.why);
		exit(PERF_EXIT_USAGE);
	}
}

static _Noreturn void
show_usage(FILE *out, int status)
{
	fputs(usage, out);
	perf_settings_help("--", out);
	exit(status);
}

void
perf_options_read(struct perf_options *options, int argc, char **argv)
{
	int first = 1;

	*options = (struct perf_options){
		.plan = perf_default_plan,
		.device = CRAG_FIRST_DEVICE,
		.tcp_port = DEFAULT_TCP_PORT,
		.gid = PERF_ANY_GID,
		.user = (uid_t)-1,
		.eal_count = 1,
		.eal = argv,
	};
	if (argc < 2)
		show_usage(stderr, PERF_EXIT_USAGE);
	for (int i = argc - 1; i > 0; i--) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h"))
			show_usage(stdout, EXIT_SUCCESS);
		if (!strcmp(argv[i], "--version"))
			exit(puts("crag-perf " CRAG_VERSION) < 0);
		if (!strcmp(argv[i], "--")) {
			options->eal_count = i;
			first = i + 1;
		}
	}
	options->pair = !strcmp(argv[1], "pair");
	if (options->pair && options->eal_count > 2)
		give_up(argv[2], "is before \"--\", and a pair takes no EAL options");
	if (options->pair && first == 1)
		first = 2;
	read_words(options, argv + first, argc);
}
