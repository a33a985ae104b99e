/* SPDX-License-Identifier: BSD-3-Clause */
/* sim-figures [SEED]: prints the simulated figures of congestion and loss, as JSON. */
#include <stdio.h>
#include <stdlib.h>

#include "scenes.h"

#define SENDERS 100
#define DURATION (100 * SIM_MS)
#define FRAME_NS 500

static unsigned int seed = 1;

static void
report(const char *name, struct scene_result result)
{
	static const char *separator = "{";

	printf("%s\n  \"%s\": {\"share\": %.4f, \"fairness\": %.4f, \"sent_per_delivered\": %.3f, "
	       "\"qps_in_error\": %u, \"overflowed\": %lu, \"cnps\": %lu, \"early_resends\": %lu, "
	       "\"timeouts\": %lu}",
	       separator, name, result.share, result.fairness, result.sent, result.failed,
	       sim.tally.overflowed, sim_counter(NULL, np_cnp_sent),
	       sim_counter(NULL, early_resends), sim_counter(NULL, local_ack_timeout_err));
	separator = ",";
	sim_end();
	sim_begin(seed);
}

int
main(int argc, char **argv)
{
	char *end = "";

	if (argc == 2)
		seed = strtoul(argv[1], &end, 10);
	if (argc > 2 || *end)
		errx(2, "give one argument, the seed as a number, or none");
	sim_begin(seed);
	report("incast", scene_incast(SENDERS, IBV_WR_RDMA_WRITE, true, DURATION));
	report("incast_without_dcqcn", scene_incast(SENDERS, IBV_WR_RDMA_WRITE, false, DURATION));
	report("outrun", scene_outrun(true, DURATION));
	report("outrun_without_dcqcn", scene_outrun(false, DURATION));
	report("loss_none", scene_loss(IBV_WR_RDMA_WRITE, 0, FRAME_NS, FRAME_NS, DURATION));
	report("loss_0.1%", scene_loss(IBV_WR_RDMA_WRITE, 0.001, FRAME_NS, FRAME_NS, DURATION));
	report("loss_1%", scene_loss(IBV_WR_RDMA_WRITE, 0.01, FRAME_NS, FRAME_NS, DURATION));
	report("incast_without_ecn", scene_unmarked_incast(SENDERS, IBV_WR_RDMA_WRITE, DURATION));

	double own;
	struct scene_result both = scene_beside_dcqcn(DURATION, &own);

	both.share = own;
	report("beside_dcqcn", both);
	puts("\n}");
	sim_end();
	return 0;
}
