/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * crag up and crag down: a daemon of the user's own, on a UDP socket. Its lock and its log lie
 * beside its socket. Only the holder of the lock makes or removes those files.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "check.h"
#include "commands.h"
#include "device.h"
#include "interfaces.h"
#include "library_path.h"

#define LOG_SUFFIX ".log"
#define PAUSE_US 5000
#define START_TRIES (30000000 / PAUSE_US)
/* The kernel notes a carrier up to a second late. */
#define LINK_TRIES (3000000 / PAUSE_US)
#define STOP_MS 30000
#define EXIT_ALREADY_UP 75

struct place {
	char socket[CRAG_SOCKET_PATH_MAX];
	char folder[CRAG_SOCKET_PATH_MAX];
	char lock[CRAG_SOCKET_PATH_MAX + sizeof(CRAG_LOCK_SUFFIX)];
	char log[CRAG_SOCKET_PATH_MAX + sizeof(LOG_SUFFIX)];
	bool is_usual; /* it is not from CRAG_SOCKET */
};

static void
find_place(struct place *place)
{
	char copy[CRAG_SOCKET_PATH_MAX];
	int error = crag_socket_of_user(place->socket);

	if (error || *place->socket != '/')
		errx(EXIT_FAILURE,
		     "cannot name the daemon's socket: mount /proc, or set CRAG_SOCKET to an "
		     "absolute "
		     "path of at most %d bytes",
		     CRAG_SOCKET_PATH_MAX - 1);
	snprintf(place->folder, sizeof(place->folder), "%s",
		 dirname(memcpy(copy, place->socket, sizeof(copy))));
	snprintf(place->lock, sizeof(place->lock), "%s" CRAG_LOCK_SUFFIX, place->socket);
	snprintf(place->log, sizeof(place->log), "%s" LOG_SUFFIX, place->socket);
	place->is_usual = !*(getenv("CRAG_SOCKET") ?: "");
}

static void
make_folder(const struct place *place)
{
	struct stat folder;

	if (!place->is_usual)
		return;
	if (mkdir(place->folder, 0700) && errno != EEXIST)
		err(EXIT_FAILURE, "set CRAG_SOCKET to a path that you may write: cannot make %s",
		    place->folder);
	if (lstat(place->folder, &folder) || !S_ISDIR(folder.st_mode) ||
	    folder.st_uid != geteuid() || (folder.st_mode & 022))
		errx(EXIT_FAILURE,
		     "%s is not a folder that only you can write: have it removed, or set "
		     "CRAG_SOCKET "
		     "to a path of your own",
		     place->folder);
}

/* The lock lasts as long as the process, also across exec. Returns false if another has it. */
static bool
take_lock(const struct place *place)
{
	struct stat file;

	for (;;) {
		int fd = open(place->lock, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);

		if (fd < 0 || fstat(fd, &file) || (file.st_uid != geteuid() && (errno = EPERM)))
			err(EXIT_FAILURE,
			    "set CRAG_SOCKET to a path that you may write: cannot use %s",
			    place->lock);
		if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK})) {
			close(fd);
			return false;
		}
		/* Its last holder may have removed it. */
		if (!fstat(fd, &file) && file.st_nlink)
			return true;
		close(fd);
	}
}

static void
remove_files(const struct place *place)
{
	char tree[CRAG_SOCKET_PATH_MAX + sizeof(CRAG_SYSFS_SUFFIX)];

	if (access(place->lock, F_OK) || !take_lock(place))
		return;
	/* A daemon that was killed has left these. Elsewhere they might be another daemon's. */
	if (place->is_usual) {
		snprintf(tree, sizeof(tree), "%s" CRAG_SYSFS_SUFFIX, place->socket);
		crag_remove_tree(tree);
		unlink(place->socket);
	}
	unlink(place->log);
	unlink(place->lock);
}

/* A daemon that kept a pipe of the caller's would hold up whoever reads that. */
static void
leave_caller(const struct place *place)
{
	closefrom(STDERR_FILENO + 1);
	if (chdir("/") || !freopen("/dev/null", "r", stdin))
		err(EXIT_FAILURE, "cannot leave the shell");
	if (!take_lock(place))
		exit(EXIT_ALREADY_UP);
	/* Up to here Ctrl-C ends this process, and from here `crag down` finds it. */
	setsid();
	unlink(place->log);

	int log = open(place->log, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

	if (log < 0)
		err(EXIT_FAILURE, "cannot write %s", place->log);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	/* systemd-tmpfiles clears old files out of /tmp, but not from a locked folder. */
	if (place->is_usual)
		flock(open(place->folder, O_RDONLY | O_DIRECTORY), LOCK_SH | LOCK_NB);
}

/* Its engine is not pinned, since the user has not set a core aside for it. */
static _Noreturn void
become_daemon(struct place *place, const char *interface, char **options, int count)
{
	char daemon[PATH_MAX], cpus[CHECK_TEXT], lcores[CHECK_TEXT + 16], port[32];
	char *own[] = {daemon, "--no-pci", "--no-telemetry", lcores,
		       "--",   "--config", "/dev/null",	     "--port",
		       port,   "--socket", place->socket};
	char **all = calloc(sizeof(own) / sizeof(*own) + count + 1, sizeof(*all));
	cpu_set_t allowed;

	find_daemon(daemon);
	if (!all || sched_getaffinity(0, sizeof(allowed), &allowed))
		err(EXIT_FAILURE, "cannot prepare the daemon's options");
	snprintf(lcores, sizeof(lcores), "--lcores=0@(%s)", format_cpus(&allowed, cpus));
	snprintf(port, sizeof(port), "udp:%s", interface);
	memcpy(mempcpy(all, own, sizeof(own)), options, count * sizeof(*options));
	leave_caller(place);
	unsetenv("LD_AUDIT");
	unsetenv("LD_PRELOAD");
	unsetenv("NOTIFY_SOCKET");
	/* DPDK makes a folder of its own there. */
	setenv("RUNTIME_DIRECTORY", place->folder, 1);
	execv(daemon, all);
	err(EXIT_FAILURE, "install cragd beside crag: cannot run %s", daemon);
}

static void
show_log(const struct place *place)
{
	FILE *log = fopen(place->log, "re");

	for (int c; log && (c = getc(log)) != EOF;)
		putc(c, stderr);
	if (log)
		fclose(log);
}

/* NULL unless the daemon answers. */
static json_t *
ask_status(struct device *device)
{
	json_t *status = device_open(device, 0) ? NULL : device_report(device, CRAG_OP_STATUS);

	device_close(device);
	return status;
}

static const char *
text_of(json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool
works(json_t *status)
{
	return !strcmp(text_of(json_object_get(status, "port"), "state"), "active") &&
	       json_array_size(json_object_get(status, "gids"));
}

static int
stop(const struct place *place)
{
	pid_t pid = crag_socket_own_daemon(place->socket);

	if (!pid)
		errx(EXIT_FAILURE, "your daemon runs in another pid namespace: end it from there");

	int process = pid < 0 ? -1 : pidfd_open(pid, 0);

	if (pid > 0 && process < 0 && errno != ESRCH)
		err(EXIT_FAILURE, "run `kill %d`, since the daemon cannot be reached", pid);
	/* By now the number might be that of another process. */
	if (process >= 0 && crag_socket_own_daemon(place->socket) == pid) {
		pidfd_send_signal(process, SIGTERM, NULL, 0);
		pidfd_send_signal(process, SIGCONT, NULL, 0);
		if (poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, STOP_MS) != 1)
			errx(EXIT_FAILURE, "the daemon does not end: run `kill -KILL %d`", pid);
	}
	if (process >= 0)
		close(process);
	remove_files(place);
	return EXIT_SUCCESS;
}

/* Waits for `child`, or for a daemon that was up before it. Returns NULL after saying why. */
static json_t *
await_device(const struct place *place, pid_t *child)
{
	struct device device;
	int ending;

	for (int tries = 0, answers = 0; tries < START_TRIES; tries++, usleep(PAUSE_US)) {
		pid_t holder = crag_socket_own_daemon(place->socket);

		if (*child && waitpid(*child, &ending, WNOHANG) > 0) {
			*child = 0;
			if (!WIFEXITED(ending) || WEXITSTATUS(ending) != EXIT_ALREADY_UP) {
				show_log(place);
				remove_files(place);
				warnx("the daemon did not start");
				return NULL;
			}
		}

		/* A child that finds the lock taken ends at once. */
		json_t *status =
			holder < 0 || (*child && holder != *child) ? NULL : ask_status(&device);

		/* CRAG_SOCKET may name the socket of a daemon that `crag up` did not start. */
		if (status &&
		    (!holder || json_integer_value(json_object_get(status, "pid")) == holder) &&
		    (works(status) || ++answers == LINK_TRIES))
			return status;
		json_decref(status);
	}
	warnx("the daemon does not answer: see %s, and run `crag down`", place->log);
	return NULL;
}

int
command_up(int argc, char **argv)
{
	const char *named = argc > 1 && *argv[1] != '-' ? argv[1] : NULL;
	char interface[IF_NAMESIZE] = "", **options = argv + (named ? 2 : 1);
	struct place place;

	if (*options && strcmp(*options++, "--") != 0)
		return usage_error("up takes one interface, and cragd's options after --, not '%s'",
				   options[-1]);
	if (named && (strlen(named) >= IF_NAMESIZE || !if_nametoindex(named)))
		errx(EXIT_FAILURE, "there is no interface %s: name one that `ip link` lists",
		     named);
	find_place(&place);
	make_folder(&place);

	pid_t child = 0;

	if (crag_socket_own_daemon(place.socket) < 0) {
		if (!named && !interface_choose(interface))
			return EXIT_FAILURE;
		if ((child = fork()) < 0)
			err(EXIT_FAILURE, "cannot start the daemon");
		if (!child)
			become_daemon(&place, named ?: interface, options,
				      (int)(argv + argc - options));
	}

	json_t *status = await_device(&place, &child), *port = json_object_get(status, "port");
	const char *used = text_of(port, "name");

	if (!status)
		return EXIT_FAILURE;
	if (!child && ((named && strcmp(named, used) != 0) || *options))
		errx(EXIT_FAILURE, "your daemon is already up on %s: run `crag down` first", used);
	if (!works(status)) {
		warnx("%s has no link or no address: see `ip address show %s`, or name another "
		      "interface",
		      used, used);
		if (child)
			stop(&place);
		return EXIT_FAILURE;
	}
	printf("%s is up on %s with the address %s. Start programs with `crag run`.\n",
	       text_of(status, "device"), used,
	       text_of(json_array_get(json_object_get(status, "gids"), 0), "address"));
	json_decref(status);
	return EXIT_SUCCESS;
}

int
command_down(int argc, char **argv)
{
	struct place place;

	if (argc > 1)
		return usage_error("down does not take '%s'", argv[1]);
	find_place(&place);
	make_folder(&place);
	return stop(&place);
}
