/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An MPI program that checks every word of point-to-point, collective and one-sided transfers.
 * Given a file's name, it repeats them until that file exists.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_RANKS 8
#define STACK_WORDS 8192
#define HEAP_WORDS 131072
#define INCREMENTS 20
#define MOST_SECONDS 600

/* Each buffer has a block of `words` for every rank. */
struct buffers {
	const char *place;
	long *out;
	long *in;
	int words;
};

static int rank, ranks;

/* Differs by sender, receiver, position and size, so that no stale or misplaced word passes. */
static long
word(const struct buffers *b, int from, int to, int index)
{
	return (((long)b->words * MAX_RANKS + from) * MAX_RANKS + to) * HEAP_WORDS + index;
}

static long *
block(const struct buffers *b, long *buffer, int peer)
{
	return buffer + (size_t)peer * b->words;
}

static void
prepare(const struct buffers *b)
{
	for (int peer = 0; peer < ranks; peer++)
		for (int i = 0; i < b->words; i++) {
			block(b, b->out, peer)[i] = word(b, rank, peer, i);
			block(b, b->in, peer)[i] = -1;
		}
}

static void
expect(const struct buffers *b, const char *what, long found, long wanted)
{
	if (found == wanted)
		return;
	fprintf(stderr, "rank %d, %s of %d words on the %s: found %ld, not %ld\n", rank, what,
		b->words, b->place, found, wanted);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void
expect_every_block(const struct buffers *b, const char *what)
{
	for (int peer = 0; peer < ranks; peer++)
		for (int i = 0; i < b->words; i++)
			expect(b, what, block(b, b->in, peer)[i], word(b, peer, rank, i));
}

static void
point_to_point(const struct buffers *b)
{
	prepare(b);
	for (int step = 0; step < ranks; step++) {
		int to = (rank + step) % ranks, from = (rank + ranks - step) % ranks;

		MPI_Sendrecv(block(b, b->out, to), b->words, MPI_LONG, to, step,
			     block(b, b->in, from), b->words, MPI_LONG, from, step, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	}
	expect_every_block(b, "sendrecv");
}

static void
collectives(const struct buffers *b)
{
	prepare(b);
	MPI_Alltoall(b->out, b->words, MPI_LONG, b->in, b->words, MPI_LONG, MPI_COMM_WORLD);
	expect_every_block(b, "alltoall");

	MPI_Allreduce(b->out, b->in, b->words, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < b->words; i++) {
		long sum = 0;

		for (int peer = 0; peer < ranks; peer++)
			sum += word(b, peer, 0, i);
		expect(b, "allreduce", b->in[i], sum);
	}
}

static MPI_Win
expose(long *buffer, size_t words)
{
	MPI_Win window;

	MPI_Win_create(buffer, (MPI_Aint)(words * sizeof(long)), sizeof(long), MPI_INFO_NULL,
		       MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	return window;
}

static void
withdraw(MPI_Win window)
{
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	MPI_Win_free(&window);
}

static void
put_and_get(const struct buffers *b)
{
	const size_t words = (size_t)ranks * b->words;
	const MPI_Aint own = (MPI_Aint)rank * b->words;
	MPI_Win window;

	prepare(b);
	window = expose(b->in, words);
	for (int peer = 0; peer < ranks; peer++)
		MPI_Put(block(b, b->out, peer), b->words, MPI_LONG, peer, own, b->words, MPI_LONG,
			window);
	withdraw(window);
	expect_every_block(b, "put");

	prepare(b);
	window = expose(b->out, words);
	for (int peer = 0; peer < ranks; peer++)
		MPI_Get(block(b, b->in, peer), b->words, MPI_LONG, peer, own, b->words, MPI_LONG,
			window);
	withdraw(window);
	expect_every_block(b, "get");
}

/* All ranks draw tickets from rank 0. If each is drawn once, their sum is known. */
static void
fetch_and_add(const struct buffers *b)
{
	const long one = 1, tickets = (long)ranks * INCREMENTS;
	long ticket, sum = 0;

	b->in[0] = 0;

	MPI_Win window = expose(b->in, 1);

	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	for (int i = 0; i < INCREMENTS; i++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		sum += ticket;
	}
	MPI_Win_unlock(0, window);
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	MPI_Win_free(&window);
	expect(b, "fetch-and-add", sum, tickets * (tickets - 1) / 2);
	expect(b, "fetch-and-add", b->in[0], rank ? 0 : tickets);
}

static void
check(struct buffers b)
{
	for (; b.words; b.words /= 64) {
		point_to_point(&b);
		collectives(&b);
		put_and_get(&b);
	}
	fetch_and_add(&b);
}

static int
goes_on(const char *last_file, double began)
{
	int again = last_file && access(last_file, F_OK) && MPI_Wtime() < began + MOST_SECONDS;

	MPI_Bcast(&again, 1, MPI_INT, 0, MPI_COMM_WORLD);
	if (again && !rank) {
		puts("a round is right");
		fflush(stdout);
	}
	return again;
}

int
main(int argc, char **argv)
{
	long stack[2][MAX_RANKS * STACK_WORDS];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	const size_t words = (size_t)ranks * HEAP_WORDS;
	long *heap = malloc(2 * words * sizeof(long));

	if (!heap || ranks > MAX_RANKS) {
		fprintf(stderr, "no room for %d ranks: start %d at most\n", ranks, MAX_RANKS);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}

	const double began = MPI_Wtime();

	do {
		check((struct buffers){"stack", stack[0], stack[1], STACK_WORDS});
		check((struct buffers){"heap", heap, heap + words, HEAP_WORDS});
	} while (goes_on(argv[1], began));
	free(heap);
	printf("rank %d of %d: all correct\n", rank, ranks);
	return MPI_Finalize();
}
