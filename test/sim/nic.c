/* SPDX-License-Identifier: BSD-3-Clause */
#include "nic.h"

#include <math.h>
#include <stdlib.h>

#define ALPHA_KEEPS (1019 / 1024.0) /* each microsecond */
#define CUT_INTERVAL (4 * SIM_US)
#define RATE_TIMER (300 * SIM_US)
#define SMALL_STEP 0.005 /* Gb/s */
#define LARGE_STEP 0.05
#define LEAST_RATE 0.001
#define ACK_TIMEOUT (4096ull << 14)

static struct nic {
	const struct crag_qp *qp; /* for its route, and the peer's number */
	struct crag_sge sink;
	const uint8_t *source;
	uint32_t first_psn, psn, unacked;
	uint64_t heard_at, cut_at, raised_at;
	double send_at, rate, target, alpha;
	unsigned int raises;
	bool limited, notified;
} nic;

static void
take_cnp(void)
{
	nic.notified = true;
	if (!nic.limited)
		nic.alpha = 1;
	else if (sim.now - nic.cut_at < CUT_INTERVAL)
		return;
	if (nic.raises)
		nic.target = nic.rate;
	nic.rate = fmax(nic.rate * (1 - nic.alpha / 2), LEAST_RATE);
	nic.cut_at = nic.raised_at = sim.now;
	nic.raises = 0;
	nic.limited = true;
}

static void
take(const struct crag_packet *packet)
{
	if (packet->opcode == CRAG_CNP) {
		take_cnp();
		return;
	}

	uint8_t syndrome = *crag_packet_extension(packet);

	nic.unacked += (packet->psn - nic.unacked) & CRAG_24_BITS;
	nic.heard_at = sim.now;
	if (syndrome == CRAG_NAK_SEQUENCE)
		nic.psn = nic.unacked;
	else
		sim_equal(syndrome, CRAG_ACK_NO_CREDITS);
	if (syndrome == CRAG_ACK_NO_CREDITS)
		nic.unacked++;
}

static void
run_timers(void)
{
	nic.alpha = nic.alpha * ALPHA_KEEPS + (nic.notified ? 1 - ALPHA_KEEPS : 0);
	nic.notified = false;
	if (sim.now - nic.raised_at >= RATE_TIMER) {
		nic.target += !nic.raises ? 0 : nic.raises == 1 ? SMALL_STEP : LARGE_STEP;
		nic.target = fmin(nic.target, sim.network.gbps);
		nic.rate = (nic.rate + nic.target) / 2;
		nic.raised_at = sim.now;
		nic.raises++;
	}
	if (sim.now - nic.heard_at >= ACK_TIMEOUT) {
		nic.psn = nic.unacked;
		nic.heard_at = sim.now;
	}
}

/* Returns the frame's length. */
static uint32_t
send_packet(struct sim_host *host)
{
	const struct crag_route *route = &nic.qp->route;
	uint32_t packets = nic.sink.length / CRAG_MAX_MTU;
	uint32_t index = (nic.psn - nic.first_psn) % packets;
	bool last = index + 1 == packets;
	uint8_t frame[CRAG_MAX_FRAME], *bth = frame + route->bth;
	uint8_t *payload = bth + CRAG_BTH_LEN + (index ? 0 : CRAG_RETH_LEN);
	uint8_t *icrc = payload + CRAG_MAX_MTU, *l3 = frame + route->l3;
	uint32_t opcode = !index ? CRAG_WRITE_FIRST : last ? CRAG_WRITE_LAST : CRAG_WRITE_MIDDLE;

	crag_route_write(route, crag_hop_load(route->hop), frame, icrc + CRAG_ICRC_LEN - bth);
	crag_put32(bth, opcode << 24 | CRAG_PKEY);
	crag_put32(bth + 4, nic.qp->attr.dest_qpn);
	crag_put32(bth + 8, (last ? CRAG_BTH_ACK_REQUEST : 0) | (nic.psn++ & CRAG_24_BITS));
	crag_put64(bth + 12, nic.sink.addr);
	crag_put32(bth + 20, nic.sink.lkey);
	crag_put32(bth + 24, nic.sink.length);
	memcpy(payload, nic.source + (size_t)index * CRAG_MAX_MTU, CRAG_MAX_MTU);
	crag_put32(icrc, __builtin_bswap32(crag_icrc.sum(l3, route->network, icrc - l3)));
	sim_network_send(host, frame, icrc + CRAG_ICRC_LEN - frame);
	return icrc + CRAG_ICRC_LEN - frame;
}

/* Once a microsecond. */
static void
run(struct sim_host *host)
{
	struct crag_packet packet;

	for (struct sim_frame *frame; (frame = TAILQ_FIRST(&host->inbox)) && frame->due <= sim.now;
	     free(frame)) {
		TAILQ_REMOVE(&host->inbox, frame, link);
		sim_equal(crag_packet_parse(frame->bytes, frame->length, &packet), CRAG_PARSE_ROCE);
		take(&packet);
	}
	run_timers();
	while (nic.send_at < (double)(sim.now + SIM_US))
		nic.send_at += send_packet(host) * 8 / nic.rate;
}

void
sim_nic(struct sim_qp *from, const struct sim_buffer *sink, const uint8_t *source)
{
	uint32_t psn = from->qp.sq.psn;

	nic = (struct nic){
		.qp = &from->qp,
		.sink = sim_piece(sink, 0, sink->length),
		.source = source,
		.first_psn = psn,
		.psn = psn,
		.unacked = psn,
		.heard_at = sim.now,
		.send_at = (double)sim.now,
		.rate = sim.network.gbps,
		.target = sim.network.gbps,
	};
	from->host->run = run;
}
