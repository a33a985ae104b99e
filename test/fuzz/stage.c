/* SPDX-License-Identifier: BSD-3-Clause */
/* What must hold after every input, and a bystander whose connection outlasts them all. */
#include <sys/socket.h>

#include "client.h"

#define MESSAGE 600
#define PATIENCE 64

struct crag_sge foreign;

static struct client bystander;
static struct holdings at_start;

static void
check_frame(const uint8_t *bytes, uint32_t length)
{
	struct crag_packet packet;

	require(length >= CRAG_MIN_FRAME &&
			length <= crag0->port.mtu + CRAG_ETH_LEN + CRAG_VLAN_LEN,
		"a frame of %u bytes has left", length);
	secret_forbid(bytes, length, "a frame");
	/* Only a raw packet QP may send what is not RoCE, and it never has the device's address. */
	if (!memcmp(bytes + 6, crag0->port.mac, 6) && crag_get16(bytes + 12) != CRAG_ETHERTYPE_VLAN)
		require(crag_packet_parse(bytes, length, &packet) == CRAG_PARSE_ROCE &&
				crag_packet_intact(&packet),
			"a packet that has left is malformed, or has a wrong ICRC");
}

void
stage_open(void)
{
	daemon_open();
	on_frame = check_frame;
	packet_socket = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	client_init(&bystander);
	setup_basics(&bystander, 0);

	struct thing *one = setup_qp(&bystander, IBV_QPT_RC, NETWORK_IPV4);
	struct thing *other = setup_qp(&bystander, IBV_QPT_RC, NETWORK_IPV4);
	const struct thing *region = &bystander.things[CRAG_KIND_MR][REGION_RELAYED];

	setup_connection(&bystander, one, other);
	setup_connection(&bystander, other, one);
	foreign = (struct crag_sge){region->iova, REGION_SIZE, region->number};
	secret_fill(memory_region(&bystander.memory, REGION_RELAYED), REGION_SIZE);
}

void
stage_begin(const uint8_t *data, size_t size)
{
	/* Each time, because the fuzzer opens files of its own between inputs. */
	at_start = daemon_settle();
	input_begin(data, size);
	daemon_seed(1);
	guards_exposed = false;
	crag0->shared.link.checksums = false;
	crag0->shared.link.tso_buffers = 0;
}

static void
check_bystander(void)
{
	static uint8_t stamp;
	struct thing *qp = &bystander.things[CRAG_KIND_QP][0];
	const struct thing *region = &bystander.things[CRAG_KIND_MR][REGION_MAPPED];
	struct crag_send_wqe *wqe = crag_ring_slot(&qp->sends.ring, qp->sends.position);
	uint8_t *bytes = memory_region(&bystander.memory, REGION_MAPPED);
	unsigned int rounds = 0, errors = 0;

	memset(bytes, ++stamp, MESSAGE);
	*wqe = (struct crag_send_wqe){.opcode = IBV_WR_RDMA_WRITE,
				      .flags = IBV_SEND_SIGNALED,
				      .num_sge = 1,
				      .remote = {region->iova + MESSAGE, region->number, 0}};
	*(struct crag_sge *)(wqe + 1) = (struct crag_sge){region->iova, MESSAGE, region->number};
	wqe->seq = ++qp->sends.position;
	ring_doorbell(qp);
	while (!poll_cq(&bystander, newest(&bystander, CRAG_KIND_CQ), &errors)) {
		require(++rounds < PATIENCE, "the bystander's WRITE does not complete");
		daemon_run(1);
	}
	require(!errors && !memcmp(bytes, bytes + MESSAGE, MESSAGE),
		"the bystander's WRITE failed");
	require(secret_intact(memory_region(&bystander.memory, REGION_RELAYED), REGION_SIZE),
		"another client's memory has changed");
}

#define SAME(what)                                                                                 \
	require(held.what == at_start.what, "the daemon had %u " #what ", and now has %u",         \
		at_start.what, held.what)

void
stage_end(struct client *clients, unsigned int count)
{
	/* While the clients are still there: whatever they did must not hold up another. */
	port_blocked = false;
	daemon_run(2);
	check_bystander();
	for (struct client *client = clients; client < clients + count; client++) {
		poll_all(client);
		client_disconnect(client);
	}

	struct holdings held = daemon_settle();

	for (struct client *client = clients; client < clients + count; client++) {
		memory_check(&client->memory);
		memory_reset(&client->memory);
	}
	SAME(objects);
	SAME(numbers);
	SAME(ids);
	SAME(hops);
	SAME(buffers);
	SAME(descriptors);
	SAME(mappings);
	SAME(charges);
}
