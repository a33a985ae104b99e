/* SPDX-License-Identifier: BSD-3-Clause */
/* Holds the MAD codec to what Linux's connection manager put on the wire. */
#include "roce/cm/mad.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <pcap/pcap.h>

#include "roce/wire/packet.h"

struct capture {
	unsigned int count;
	struct crag_mad mads[8];
};

/* Decodes the file's MADs, and checks on the way that each encodes to the same bytes again. */
static struct capture
read_capture(const char *path)
{
	struct capture capture = {0};
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	struct pcap_pkthdr *record;

	cr_assert_not_null(file, "%s", error);
	for (const uint8_t *frame; pcap_next_ex(file, &record, &frame) == 1;) {
		uint8_t again[CRAG_MAD_SIZE];
		struct crag_packet packet;

		cr_assert_eq(crag_packet_parse(frame, record->caplen, &packet), CRAG_PARSE_ROCE);
		if (packet.qpn != CRAG_MAD_QPN)
			continue;
		cr_assert_eq(packet.size, CRAG_MAD_SIZE);
		cr_assert_eq(crag_mad_decode(packet.payload, &capture.mads[capture.count]), 0);
		crag_mad_encode(&capture.mads[capture.count++], again);
		cr_assert_arr_eq(again, packet.payload, CRAG_MAD_SIZE);
	}
	pcap_close(file);
	return capture;
}

static void
check_ip_header(const struct crag_mad *mad, const char *source, const char *destination,
		uint16_t port)
{
	struct crag_mad_ip_header header;
	struct crag_mad again = {0};
	char text[CRAG_GID_TEXT_MAX];

	cr_assert_eq(crag_mad_get_ip_header(mad, &header), 0);
	cr_assert_str_eq(crag_gid_format(&header.source, text), source);
	cr_assert_str_eq(crag_gid_format(&header.destination, text), destination);
	cr_assert_eq(header.source_port, port);
	crag_mad_put_ip_header(&again, &header);
	cr_assert_arr_eq(again.data, mad->data, CRAG_MAD_IP_HEADER_SIZE);
}

Test(mad, a_connection_from_its_request_to_its_end)
{
	struct capture capture = read_capture(CAPTURES "/cm-rping.pcap");
	const struct crag_mad *req = capture.mads, *rep = req + 1, *rtu = req + 2, *dreq = req + 3,
			      *drep = req + 4;

	cr_assert_eq(capture.count, 5);
	cr_assert(req->type == CRAG_MAD_REQ && req->service_id == (0x0106 << 16 | 7174));
	cr_assert(req->guid == 0x5054fcfffe559a59 && req->qpn == 0x21 && req->psn == 0x8170f9);
	cr_assert(req->responder_resources == 1 && req->initiator_depth == 1);
	cr_assert(req->retry_count == 7 && req->rnr_retry_count == 7 && req->cm_retries == 15);
	cr_assert(req->receiver_timeout == 20 && req->sender_timeout == 20 &&
		  req->ack_timeout == 19);
	cr_assert(req->mtu == 3 && req->flow_label == 0x278e2 && req->hop_limit == 64);
	cr_assert(req->sender_gid.raw[15] == 1 && req->receiver_gid.raw[15] == 2);
	check_ip_header(req, "192.0.2.1", "192.0.2.2", 0x97a4);

	cr_assert(rep->type == CRAG_MAD_REP && rep->transaction == req->transaction);
	cr_assert(rep->receiver_id == req->sender_id && rep->qpn == 0x21 && rep->psn == 0x71e5f0);
	cr_assert(rep->ack_timeout == 15 && rep->rnr_retry_count == 7);
	cr_assert_eq(rep->guid, 0x505434fffed3ceae);
	cr_assert(rtu->type == CRAG_MAD_RTU && rtu->receiver_id == rep->sender_id);
	cr_assert(dreq->type == CRAG_MAD_DREQ && dreq->qpn == rep->qpn);
	cr_assert(drep->type == CRAG_MAD_DREP && drep->receiver_id == dreq->sender_id);
}

Test(mad, a_connection_over_ipv6)
{
	struct capture capture = read_capture(CAPTURES "/ipv6-cm-rping.pcap");

	cr_assert_eq(capture.count, 5);
	check_ip_header(capture.mads, "2001:db8::1", "2001:db8::2", 0xd32c);
}

Test(mad, a_rejection)
{
	struct capture capture = read_capture(CAPTURES "/cm-rej.pcap");
	const struct crag_mad *rej = &capture.mads[1];

	cr_assert(rej->type == CRAG_MAD_REJ && rej->status == CRAG_REJECT_NO_LISTENER);
	cr_assert(rej->subject == CRAG_MAD_ABOUT_REQ && !rej->sender_id);
	cr_assert_eq(rej->receiver_id, capture.mads[0].sender_id);
}

Test(mad, a_lookup)
{
	struct capture capture = read_capture(CAPTURES "/cm-sidr.pcap");
	const struct crag_mad *req = capture.mads, *rep = req + 1;

	cr_assert(req->type == CRAG_MAD_SIDR_REQ && req->service_id == (0x0111 << 16 | 7174));
	check_ip_header(req, "192.0.2.1", "192.0.2.2", 0xa9a9);
	cr_assert(rep->type == CRAG_MAD_SIDR_REP && rep->receiver_id == req->sender_id);
	cr_assert(rep->status == CRAG_SIDR_FOUND && rep->qpn == 0x22 && rep->qkey == 0x01234567);
}

Test(mad, a_value_too_wide_for_its_field_spills_into_no_other)
{
	const struct crag_mad mra = {
		.type = CRAG_MAD_MRA, .subject = 0xfd, .sender_timeout = 0xff8};
	uint8_t bytes[CRAG_MAD_SIZE];

	crag_mad_encode(&mra, bytes);
	cr_assert_arr_eq(bytes + 24 + 7, "\x00\x40\xc0\x00", 4);
}

Test(mad, only_the_nine_types_decode)
{
	uint8_t bytes[CRAG_MAD_SIZE];
	struct crag_mad mad = {.type = CRAG_MAD_RTU};

	crag_mad_encode(&mad, bytes);
	for (int type = 0; type < 256; type++) {
		bytes[17] = type;
		cr_assert_eq(crag_mad_decode(bytes, &mad),
			     type >= 0x10 && type <= 0x18 ? 0 : -EBADMSG);
	}
}
