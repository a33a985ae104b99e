/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/selective.h"

#include "roce/wire/build.h"
#include "roce/wire/vendor_mad.h"

void
crag_probe_put(uint8_t *at, const struct crag_probe *probe)
{
	crag_put32(at, CRAG_SELECTIVE_VERSION << 24 | probe->survey << 8 | probe->path);
	crag_put32(at + 4, probe->nonce);
	crag_put32(at + 8, probe->number);
	crag_put32(at + 12, probe->time);
}

static bool
get_probe(const uint8_t *at, uint32_t psn, struct crag_probe *probe)
{
	*probe = (struct crag_probe){
		.psn = psn & CRAG_24_BITS,
		.survey = at[2],
		.path = at[3] % CRAG_PATHS,
		.nonce = crag_get32(at + 4),
		.number = crag_get32(at + 8),
		.time = crag_get32(at + 12),
	};
	return at[0] == CRAG_SELECTIVE_VERSION;
}

bool
crag_probe_get(const struct crag_packet *packet, struct crag_probe *probe)
{
	return get_probe(crag_packet_extension(packet), packet->psn, probe);
}

void
crag_sack_put(uint8_t *at, const struct crag_sack *sack)
{
	crag_put32(at, sack->probe.nonce);
	crag_put32(at + 4, sack->number);
	crag_put32(at + 8, (uint32_t)sack->read_depth << 24 | (sack->served & CRAG_24_BITS));
	crag_put32(at + 12, sack->generation);
	crag_put32(at + 16, (uint32_t)sack->probe.survey << 24 | (sack->probe.psn & CRAG_24_BITS));
	crag_put32(at + 20, sack->probe.number);
	crag_put32(at + 24, sack->probe.time);
	crag_put32(at + 28, sack->paths);
	crag_put32(at + 32, sack->prompt << 24 | sack->duplicates);
	crag_put32(at + 36, sack->time);
}

void
crag_sack_get(const struct crag_packet *packet, struct crag_sack *sack)
{
	const uint8_t *at = crag_packet_extension(packet);

	*sack = (struct crag_sack){
		.psn = packet->psn,
		.number = crag_get32(at + 4),
		.read_depth = at[8],
		.served = crag_get32(at + 8) & CRAG_24_BITS,
		.generation = crag_get32(at + 12),
		.probe = {.nonce = crag_get32(at),
			  .survey = at[16],
			  .psn = crag_get32(at + 16) & CRAG_24_BITS,
			  .number = crag_get32(at + 20),
			  .time = crag_get32(at + 24)},
		.paths = crag_get32(at + 28),
		.prompt = at[32] & 1,
		.duplicates = crag_get16(at + 34),
		.time = crag_get32(at + 36),
	};
}

void
crag_offer_put(uint8_t *deth, const struct crag_offer *offer)
{
	uint8_t *mad = deth + CRAG_DETH_LEN;

	crag_put_deth(deth, CRAG_MAD_QKEY, CRAG_MAD_QPN);
	crag_vendor_mad_init(mad, CRAG_VENDOR_OFFER);
	crag_put32(mad + CRAG_VENDOR_TRANSACTION, offer->probe.nonce);
	crag_put32(mad + CRAG_VENDOR_TRANSACTION + 4, offer->probe.number);
	crag_put32(mad + CRAG_VENDOR_DATA, offer->dest_qpn);
	crag_put32(mad + CRAG_VENDOR_DATA + 4, offer->src_qpn);
	crag_put32(mad + CRAG_VENDOR_DATA + 8, offer->probe.psn & CRAG_24_BITS);
	crag_probe_put(mad + CRAG_VENDOR_DATA + 12, &offer->probe);
}

bool
crag_offer_get(const struct crag_packet *packet, struct crag_offer *offer)
{
	const uint8_t *mad = packet->payload;

	if (packet->qpn != CRAG_MAD_QPN || packet->opcode != (CRAG_UD | CRAG_SEND_ONLY) ||
	    packet->size != CRAG_MAD_SIZE ||
	    crag_get32(packet->bth + CRAG_BTH_LEN) != CRAG_MAD_QKEY ||
	    !crag_vendor_mad_is(mad, CRAG_VENDOR_OFFER))
		return false;
	offer->dest_qpn = crag_get32(mad + CRAG_VENDOR_DATA) & CRAG_24_BITS;
	offer->src_qpn = crag_get32(mad + CRAG_VENDOR_DATA + 4) & CRAG_24_BITS;
	return get_probe(mad + CRAG_VENDOR_DATA + 12, crag_get32(mad + CRAG_VENDOR_DATA + 8),
			 &offer->probe);
}
