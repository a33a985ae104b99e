/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/cm/mad.h"

#include <errno.h>
#include <stddef.h>

#include "roce/wire/headers.h"

#define HEADER_SIZE 24
#define TRANSACTION_AT 8
#define TYPE_AT 16
/* Base version 1, the CM's class, its version 2, and the method Send. */
#define CM_SEND 0x01070203

/* One of up to 32 bits lies within an aligned word of the body. A width of 0 ends a list. */
struct field {
	uint16_t member;
	uint16_t bit;
	uint8_t width;
};

#define FIELD(name, byte, bit, width)                                                              \
	{                                                                                          \
		offsetof(struct crag_mad, name), (byte)*8 + (bit), width                           \
	}
#define IDS FIELD(sender_id, 0, 0, 32), FIELD(receiver_id, 4, 0, 32)

static const struct field req[] = {
	FIELD(sender_id, 0, 0, 32),
	FIELD(service_id, 8, 0, 64),
	FIELD(guid, 16, 0, 64),
	FIELD(qkey, 28, 0, 32),
	FIELD(qpn, 32, 0, 24),
	FIELD(responder_resources, 35, 0, 8),
	FIELD(initiator_depth, 39, 0, 8),
	FIELD(receiver_timeout, 43, 0, 5),
	FIELD(transport, 43, 5, 2),
	FIELD(flow_control, 43, 7, 1),
	FIELD(psn, 44, 0, 24),
	FIELD(sender_timeout, 47, 0, 5),
	FIELD(retry_count, 47, 5, 3),
	FIELD(pkey, 48, 0, 16),
	FIELD(mtu, 50, 0, 4),
	FIELD(rnr_retry_count, 50, 5, 3),
	FIELD(cm_retries, 51, 0, 4),
	FIELD(srq, 51, 4, 1),
	FIELD(extended_transport, 51, 5, 3),
	FIELD(lids, 52, 0, 32),
	FIELD(sender_gid, 56, 0, 128),
	FIELD(receiver_gid, 72, 0, 128),
	FIELD(flow_label, 88, 0, 20),
	FIELD(traffic_class, 92, 0, 8),
	FIELD(hop_limit, 93, 0, 8),
	FIELD(sl, 94, 0, 4),
	FIELD(ack_timeout, 95, 0, 5),
	{0},
};

static const struct field rep[] = {
	IDS,
	FIELD(qkey, 8, 0, 32),
	FIELD(qpn, 12, 0, 24),
	FIELD(xrc_qpn, 16, 0, 24),
	FIELD(psn, 20, 0, 24),
	FIELD(responder_resources, 24, 0, 8),
	FIELD(initiator_depth, 25, 0, 8),
	FIELD(ack_timeout, 26, 0, 5),
	FIELD(flow_control, 26, 7, 1),
	FIELD(rnr_retry_count, 27, 0, 3),
	FIELD(srq, 27, 3, 1),
	FIELD(guid, 28, 0, 64),
	{0},
};

static const struct field rej[] = {
	IDS,
	FIELD(subject, 8, 0, 2),
	FIELD(info_size, 9, 0, 7),
	FIELD(status, 10, 0, 16),
	FIELD(guid, 12, 0, 64),
	{0},
};

static const struct field sidr_req[] = {
	FIELD(sender_id, 0, 0, 32),
	FIELD(pkey, 4, 0, 16),
	FIELD(service_id, 8, 0, 64),
	{0},
};

static const struct field sidr_rep[] = {
	FIELD(receiver_id, 0, 0, 32), FIELD(status, 4, 0, 8), FIELD(qpn, 8, 0, 24),
	FIELD(service_id, 12, 0, 64), FIELD(qkey, 20, 0, 32), {0},
};

static const struct field mra[] = {
	IDS, FIELD(subject, 8, 0, 2), FIELD(sender_timeout, 9, 0, 5), {0}};
static const struct field dreq[] = {IDS, FIELD(qpn, 8, 0, 24), {0}};
static const struct field bare[] = {IDS, {0}};

/* The private data runs from `data` to the end. */
static const struct layout {
	const struct field *fields;
	uint8_t data;
} layouts[CRAG_MAD_END] = {
	[CRAG_MAD_REQ] = {req, 140},	      [CRAG_MAD_MRA] = {mra, 10},
	[CRAG_MAD_REJ] = {rej, 84},	      [CRAG_MAD_REP] = {rep, 36},
	[CRAG_MAD_RTU] = {bare, 8},	      [CRAG_MAD_DREQ] = {dreq, 12},
	[CRAG_MAD_DREP] = {bare, 8},	      [CRAG_MAD_SIDR_REQ] = {sidr_req, 16},
	[CRAG_MAD_SIDR_REP] = {sidr_rep, 96},
};

unsigned int
crag_mad_data_size(enum crag_mad_type type)
{
	return CRAG_MAD_SIZE - HEADER_SIZE - layouts[type].data;
}

static unsigned int
shift_of(const struct field *field)
{
	return 32 - field->bit % 32 - field->width;
}

static uint32_t
mask_of(const struct field *field)
{
	return UINT32_MAX >> (32 - field->width);
}

int
crag_mad_decode(const uint8_t bytes[CRAG_MAD_SIZE], struct crag_mad *mad)
{
	const uint8_t *body = bytes + HEADER_SIZE;
	uint16_t type = crag_get16(bytes + TYPE_AT);

	if (crag_get32(bytes) != CM_SEND || type < CRAG_MAD_REQ || type >= CRAG_MAD_END)
		return -EBADMSG;
	*mad = (struct crag_mad){.type = type, .transaction = crag_get64(bytes + TRANSACTION_AT)};
	for (const struct field *field = layouts[type].fields; field->width; field++) {
		const uint8_t *word = body + field->bit / 32 * 4;
		void *member = (char *)mad + field->member;

		if (field->width == 128)
			memcpy(member, word, sizeof(struct crag_gid));
		else if (field->width == 64)
			*(uint64_t *)member = crag_get64(word);
		else
			*(uint32_t *)member = crag_get32(word) >> shift_of(field) & mask_of(field);
	}
	memcpy(mad->data, body + layouts[type].data, crag_mad_data_size(type));
	return 0;
}

void
crag_mad_encode(const struct crag_mad *mad, uint8_t bytes[CRAG_MAD_SIZE])
{
	uint8_t *body = bytes + HEADER_SIZE;

	memset(bytes, 0, CRAG_MAD_SIZE);
	crag_put32(bytes, CM_SEND);
	crag_put64(bytes + TRANSACTION_AT, mad->transaction);
	crag_put16(bytes + TYPE_AT, mad->type);
	for (const struct field *field = layouts[mad->type].fields; field->width; field++) {
		const void *member = (const char *)mad + field->member;
		uint8_t *word = body + field->bit / 32 * 4;

		if (field->width == 128)
			memcpy(word, member, sizeof(struct crag_gid));
		else if (field->width == 64)
			crag_put64(word, *(const uint64_t *)member);
		else
			crag_put32(word,
				   crag_get32(word) | (*(const uint32_t *)member & mask_of(field))
							      << shift_of(field));
	}
	memcpy(body + layouts[mad->type].data, mad->data, crag_mad_data_size(mad->type));
}

int
crag_mad_get_ip_header(const struct crag_mad *mad, struct crag_mad_ip_header *header)
{
	struct crag_gid *addresses[] = {&header->source, &header->destination};
	unsigned int version = mad->data[1] >> 4;

	if (mad->data[0] || (version != 4 && version != 6))
		return -EBADMSG;
	header->source_port = crag_get16(mad->data + 2);
	for (int i = 0; i < 2; i++) {
		const uint8_t *address = mad->data + 4 + 16 * i;

		if (version == 4)
			*addresses[i] = crag_gid_from_ipv4(address + 12);
		else
			memcpy(addresses[i]->raw, address, 16);
	}
	return 0;
}

void
crag_mad_put_ip_header(struct crag_mad *mad, const struct crag_mad_ip_header *header)
{
	bool ipv4 = crag_gid_is_ipv4(&header->destination);
	unsigned int skip = ipv4 ? 12 : 0;

	memset(mad->data, 0, CRAG_MAD_IP_HEADER_SIZE);
	mad->data[1] = ipv4 ? 0x40 : 0x60;
	crag_put16(mad->data + 2, header->source_port);
	memcpy(mad->data + 4 + skip, header->source.raw + skip, 16 - skip);
	memcpy(mad->data + 20 + skip, header->destination.raw + skip, 16 - skip);
}
