/* SPDX-License-Identifier: BSD-3-Clause */
/* crag capture: empties the engines' rings into a pcapng file. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "options.h"
#include "pcapng.h"

/* The engines make no system call for the reader, so it looks this often when it finds nothing. */
#define LOOK_MS 2
#define FRAMES_A_BATCH 4096
#define BUFFER_SIZE (256 << 10)

struct capture {
	struct device device;
	struct crag_capture_reply shape;
	uint8_t *rings;
	FILE *file;
	uint64_t written;
	uint64_t last_time;
	unsigned long wanted; /* 0 for no end */
};

static volatile sig_atomic_t interrupted;

static void
interrupt(int signal)
{
	(void)signal;
	interrupted = true;
}

/* A second signal ends the program at once, even while the pipe's reader takes nothing. */
static void
catch_signals(void)
{
	const struct sigaction once = {.sa_handler = interrupt,
				       .sa_flags = SA_RESETHAND | SA_RESTART};

	sigaction(SIGINT, &once, NULL);
	sigaction(SIGTERM, &once, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static size_t
ring_stride(const struct capture *capture)
{
	return sizeof(struct crag_capture_ring) + capture->shape.size;
}

static struct crag_capture_ring *
ring_at(const struct capture *capture, unsigned int index)
{
	return (void *)(capture->rings + index * ring_stride(capture));
}

static const struct crag_capture_record *
first_record(struct crag_capture_ring *ring, uint32_t size)
{
	for (uint64_t tail; (tail = ring->tail) != ring->head;) {
		const struct crag_capture_record *record = (void *)(ring->records + tail % size);

		if (record->way != CRAG_CAPTURE_WRAP)
			return record;
		ring->tail = tail - tail % size + size;
	}
	return NULL;
}

/* Writes the oldest frame of all rings, if there is one. */
static bool
write_frame(struct capture *capture)
{
	const struct crag_capture_record *oldest = NULL;
	struct crag_capture_ring *from = NULL;

	for (unsigned int i = 0; i < capture->shape.rings; i++) {
		const struct crag_capture_record *record =
			first_record(ring_at(capture, i), capture->shape.size);

		if (record && (!oldest || record->time < oldest->time)) {
			oldest = record;
			from = ring_at(capture, i);
		}
	}
	if (!oldest)
		return false;
	pcapng_frame(capture->file, oldest);
	capture->last_time = oldest->time;
	from->tail += crag_capture_record_size(oldest->kept);
	capture->written++;
	return true;
}

static bool
is_complete(const struct capture *capture)
{
	return capture->wanted && capture->written == capture->wanted;
}

/* Returns whether more may be waiting. */
static bool
write_batch(struct capture *capture)
{
	for (int i = 0; i < FRAMES_A_BATCH; i++)
		if (is_complete(capture) || ferror(capture->file) || !write_frame(capture))
			return false;
	return true;
}

/* Returns 0 or a negative errno: -ENODEV if the daemon has gone, and -EPIPE if the reader has. */
static int
follow(struct capture *capture)
{
	struct pollfd ends[] = {{capture->device.sock, POLLIN, 0}, {fileno(capture->file), 0, 0}};

	while (!interrupted && !is_complete(capture)) {
		if (write_batch(capture))
			continue;
		if (fflush(capture->file) || ferror(capture->file))
			return -errno;
		if (poll(ends, 2, LOOK_MS) > 0)
			return ends[0].revents ? -ENODEV : -EPIPE;
	}
	return 0;
}

/* A ring that filled only after the last frame that was wanted has left no gap in the file. */
static uint64_t
count_dropped(const struct capture *capture)
{
	uint64_t dropped = 0;

	for (unsigned int i = 0; i < capture->shape.rings; i++) {
		const struct crag_capture_ring *ring = ring_at(capture, i);

		if (!is_complete(capture) || ring->first_drop <= capture->last_time)
			dropped += ring->dropped;
	}
	return dropped;
}

static int
record(struct capture *capture)
{
	int err = follow(capture);

	if (err != -ENODEV)
		device_call(&capture->device, &(struct crag_call){.op = CRAG_OP_CAPTURE_END});
	while ((!err || err == -ENODEV) && write_batch(capture))
		;

	uint64_t dropped = count_dropped(capture);

	pcapng_end(capture->file, capture->written, dropped);
	if ((ferror(capture->file) | fclose(capture->file)) && !err)
		err = -errno;
	warnx("%" PRIu64 " frame%s captured, %" PRIu64 " dropped%s", capture->written,
	      capture->written == 1 ? "" : "s", dropped,
	      dropped ? " because frames arrived faster than they could be written: capture less "
			"with --snap or --qp"
		      : "");
	if (err == -ENODEV)
		warnx("the capture ended because the daemon exited");
	else if (err && err != -EPIPE)
		warnx("cannot write the capture: %s", strerror(-err));
	return err && err != -EPIPE ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int
start(struct capture *capture, struct crag_capture_request request)
{
	struct crag_call call = {.op = CRAG_OP_CAPTURE,
				 .request = &request,
				 .request_size = sizeof(request),
				 .reply = &capture->shape,
				 .reply_size = sizeof(capture->shape),
				 .expected_fds = 1};
	int status = device_call(&capture->device, &call);

	if (status)
		return status;
	capture->rings = mmap(NULL, capture->shape.rings * ring_stride(capture),
			      PROT_READ | PROT_WRITE, MAP_SHARED, call.reply_fds.fd[0], 0);
	if (capture->rings == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the capture's rings");
	crag_fds_close(&call.reply_fds);
	return 0;
}

/* Payloads and keys are in it, so a new file is for its owner alone. */
static FILE *
open_output(const char *path)
{
	static char buffer[BUFFER_SIZE];
	int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600) : dup(STDOUT_FILENO);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file)
		err(EXIT_FAILURE, "cannot write to %s", path ?: "the output");
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	return file;
}

int
command_capture(int argc, char **argv)
{
	struct capture capture = {0};
	unsigned long snap = CRAG_CAPTURE_MAX_SNAP, qpn = 0;
	const char *name = NULL, *path = NULL;
	const struct option_row options[] = {
		{"write", 'w', .text = &path},
		{"count", 'c', .number = &capture.wanted, .least = 1, .most = UINT32_MAX},
		{"snap", 's', .number = &snap, .most = CRAG_CAPTURE_MAX_SNAP},
		{"qp", 'q', .number = &qpn, .least = 1, .most = 0xffffff},
		{0},
	};

	if (options_parse_device(argc, argv, options, &name))
		return EXIT_USAGE;
	if (path && !strcmp(path, "-"))
		path = NULL;
	if (!path && isatty(STDOUT_FILENO))
		return usage_error("a capture is binary and the output is a terminal: add -w FILE, "
				   "or | tshark -r -");
	/* As with tcpdump. */
	snap = snap ?: CRAG_CAPTURE_MAX_SNAP;
	/* First, so that a refusal leaves an earlier file as it is. */
	if (device_open_named(&capture.device, name) ||
	    start(&capture, (struct crag_capture_request){snap, qpn}))
		return device_print_error(&capture.device);
	capture.file = open_output(path);
	catch_signals();
	pcapng_begin(capture.file, capture.device.name, snap);
	warnx("capturing on %s", capture.device.name);
	return record(&capture);
}
