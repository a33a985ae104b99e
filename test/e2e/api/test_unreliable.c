/* SPDX-License-Identifier: BSD-3-Clause */
/* UC and UD: what is dropped, address handles, and multicast. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "api/fixture.h"

#define MULTICAST_QPN 0xffffff

SUITE(unreliable);

/* Only the second of two messages may arrive, so the first needs no time-out to be missed. */
static void
expect_dropped(struct work message)
{
	receive(&b, BUFFER_SIZE);
	perform(message, IBV_WC_SUCCESS);
	perform(work(IBV_WR_SEND, 1), IBV_WC_SUCCESS);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, GRH_SIZE + 1);
}

static struct ibv_port_attr
port(void)
{
	struct ibv_port_attr attr;

	succeeds(ibv_query_port(host.context, PORT, &attr));
	return attr;
}

Test(unreliable, a_wrong_qkey_is_dropped_and_counted)
{
	uint32_t before = port().qkey_viol_cntr;

	pair_open(IBV_QPT_UD);

	struct work send = work(IBV_WR_SEND, 8);

	send.wr.wr.ud.remote_qkey = QKEY + 1;
	expect_dropped(send);
	eventually(port().qkey_viol_cntr > before);
}

Test(unreliable, a_qkey_with_its_top_bit_set_means_the_senders_own)
{
	pair_open(IBV_QPT_UD);

	struct work send = work(IBV_WR_SEND, 8);

	send.wr.wr.ud.remote_qkey = 0x80000000;
	receive(&b, GRH_SIZE + 8);
	perform(send, IBV_WC_SUCCESS);
	expect_receive(&b, IBV_WC_SUCCESS);
}

Test(unreliable, a_datagram_to_a_connected_qp_is_dropped)
{
	struct end connected;

	pair_open(IBV_QPT_UD);
	OPEN(&connected, .qp_type = IBV_QPT_RC);
	ends_connect(&connected, &connected);
	receive(&connected, BUFFER_SIZE);
	expect_dropped(work_between(&a, &connected, IBV_WR_SEND, 8));
	expect_empty(connected.recv_cq);
	expect_untouched(&connected);
}

Test(unreliable, a_message_that_finds_no_receive_is_lost_and_the_next_arrives)
{
	const enum ibv_qp_type types[] = {IBV_QPT_UC, IBV_QPT_UD};

	for (size_t i = 0; i < COUNT(types); i++) {
		in_case("QP type %d", types[i]);
		pair_open(types[i]);
		perform(work(IBV_WR_SEND, types[i] == IBV_QPT_UC ? LONG_MESSAGE : 8),
			IBV_WC_SUCCESS);
		expect_empty(b.recv_cq);
		expect_working(&a, &b);
	}
}

Test(unreliable, a_message_that_is_too_long_is_dropped_and_its_receive_takes_the_next)
{
	for (int i = 0; i < 4; i++) {
		enum ibv_qp_type type = i % 2 ? IBV_QPT_UC : IBV_QPT_UD;
		uint32_t header = type == IBV_QPT_UD ? GRH_SIZE : 0, room = header + 7;

		in_case("QP type %d, %s an SRQ", type, i < 2 ? "without" : "with");
		OPEN(&a, .qp_type = type);
		OPEN(&b, .qp_type = type, .srq = i < 2 ? NULL : new_srq(DEPTH));
		ends_connect(&a, &b);
		receive(&b, room);
		perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
		perform(work(IBV_WR_SEND, type == IBV_QPT_UC ? LONG_MESSAGE : 200), IBV_WC_SUCCESS);
		perform(work(IBV_WR_SEND, 7), IBV_WC_SUCCESS);
		require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, room);
		expect_bytes(b.bytes + header, 7, a.pattern, 0);
		expect_bytes(b.bytes + room, BUFFER_SIZE - room, b.pattern, room);
		expect_state(&b, IBV_QPS_RTS);
	}
}

Test(unreliable, a_receive_that_outlived_a_dropped_datagram_is_flushed)
{
	pair_open(IBV_QPT_UD);
	receive(&b, GRH_SIZE);
	receive(&b, GRH_SIZE);
	perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
	expect_empty(b.recv_cq);
	succeeds(move_to(b.qp, IBV_QPS_ERR));
	expect_receive(&b, IBV_WC_WR_FLUSH_ERR);
	expect_receive(&b, IBV_WC_WR_FLUSH_ERR);
}

Test(unreliable, a_receive_with_a_wrong_key_fails_its_qp_and_not_the_sender)
{
	const enum ibv_qp_type types[] = {IBV_QPT_UC, IBV_QPT_UD};

	for (size_t i = 0; i < COUNT(types); i++) {
		in_case("QP type %d", types[i]);
		pair_open(types[i]);

		struct ibv_sge bad = piece_of(&b, 0, BUFFER_SIZE);

		bad.lkey ^= 1;
		succeeds(try_receive(&b, bad));
		perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
		expect_receive(&b, IBV_WC_LOC_PROT_ERR);
		expect_state(&b, IBV_QPS_ERR);
		expect_state(&a, IBV_QPS_RTS);
		expect_untouched(&b);
	}
}

Test(unreliable, a_datagram_is_at_most_one_mtu)
{
	uint32_t mtu = 128u << port().active_mtu;

	pair_open(IBV_QPT_UD);
	receive(&b, BUFFER_SIZE);
	receive(&b, BUFFER_SIZE);
	perform(work(IBV_WR_SEND, mtu), IBV_WC_SUCCESS);
	require_eq(expect_receive(&b, IBV_WC_SUCCESS).byte_len, GRH_SIZE + mtu);
	if (try_post(&a, work(IBV_WR_SEND, mtu + 1)) != EINVAL)
		expect_send(&a, IBV_WC_LOC_LEN_ERR);
	expect_empty(b.recv_cq);
}

Test(unreliable, an_opcode_that_the_transport_lacks_is_refused)
{
	pair_open(IBV_QPT_UC);
	require_eq(try_post(&a, work(IBV_WR_RDMA_READ, 8)), EINVAL);
	require_eq(try_post(&a, work(IBV_WR_ATOMIC_FETCH_AND_ADD, 8)), EINVAL);
	expect_working(&a, &b);

	pair_open(IBV_QPT_UD);
	require_eq(try_post(&a, work(IBV_WR_RDMA_WRITE, 8)), EINVAL);
	expect_working(&a, &b);
}

Test(unreliable, a_reply_finds_its_way_by_the_completion)
{
	pair_open(IBV_QPT_UD);
	receive(&b, GRH_SIZE + 8);
	perform(work(IBV_WR_SEND, 8), IBV_WC_SUCCESS);

	struct ibv_wc wc = expect_receive(&b, IBV_WC_SUCCESS);
	struct work reply = work_between(&b, &b, IBV_WR_SEND, 8);

	/* As on mlx5. UCX tells the two families apart by this. */
	require_eq(wc.sl, host_is_ipv4() ? 2 : 1);
	reply.wr.wr.ud.ah = made(ibv_create_ah_from_wc(host.pd, &wc, (void *)b.bytes, PORT));
	reply.wr.wr.ud.remote_qpn = wc.src_qp;
	receive(&a, GRH_SIZE + 8);
	post(&b, reply);
	require_eq(expect_receive(&a, IBV_WC_SUCCESS).src_qp, b.qp->qp_num);
}

Test(unreliable, an_address_handle_needs_a_grh_with_gids_of_one_family)
{
	struct ibv_ah_attr local = path_to(host.gid), mixed = local, unlisted = local;

	local.is_global = 0;
	refused(ibv_create_ah(host.pd, &local), EINVAL);
	inet_pton(AF_INET6, host_is_ipv4() ? "2001:db8::2" : "::ffff:192.0.2.2", &mixed.grh.dgid);
	refused(ibv_create_ah(host.pd, &mixed), EINVAL);
	unlisted.grh.sgid_index = 255;
	refused(ibv_create_ah(host.pd, &unlisted), EINVAL);
}

SUITE(multicast);

static union ibv_gid
group(unsigned number)
{
	union ibv_gid gid;

	inet_pton(AF_INET6, host_is_ipv4() ? "::ffff:239.1.0.0" : "ff05::1:0", &gid);
	gid.raw[14] = number >> 8;
	gid.raw[15] = number;
	return gid;
}

static void
send_to_group(union ibv_gid gid)
{
	struct work send = work_between(&a, &a, IBV_WR_SEND, 100);

	send.wr.wr.ud.ah = new_ah(host.pd, gid);
	send.wr.wr.ud.remote_qpn = MULTICAST_QPN;
	perform(send, IBV_WC_SUCCESS);
}

static void
open_member(struct end *end, const union ibv_gid *gid)
{
	OPEN(end, .qp_type = IBV_QPT_UD);
	ends_connect(end, end);
	receive(end, BUFFER_SIZE);
	receive(end, BUFFER_SIZE);
	succeeds(ibv_attach_mcast(end->qp, gid, 0));
}

static void
expect_one_copy(struct end *member)
{
	require_eq(expect_receive(member, IBV_WC_SUCCESS).src_qp, a.qp->qp_num);
	expect_bytes(member->bytes + GRH_SIZE, 100, a.pattern, 0);
	expect_empty(member->recv_cq);
}

Test(multicast, each_member_gets_one_copy_until_it_leaves)
{
	const union ibv_gid ours = group(1), other = group(2);
	struct end staying, leaving, outsider;

	pair_open(IBV_QPT_UD);
	open_member(&staying, &ours);
	open_member(&leaving, &ours);
	open_member(&outsider, &other);
	succeeds(ibv_attach_mcast(staying.qp, &ours, 0));
	send_to_group(ours);
	expect_one_copy(&staying);
	expect_one_copy(&leaving);

	succeeds(ibv_detach_mcast(leaving.qp, &ours, 0));
	send_to_group(ours);
	expect_one_copy(&staying);
	expect_empty(leaving.recv_cq);
	expect_empty(outsider.recv_cq);
}

/* The kernel lists an IPv4 group as a number in host order, and an IPv6 group as its bytes. */
static bool
kernel_is_in(const union ibv_gid *gid)
{
	FILE *groups = made(fopen(host_is_ipv4() ? "/proc/net/igmp" : "/proc/net/igmp6", "r"));
	char name[2 * sizeof(*gid) + 1], line[128];
	bool found = false;

	if (host_is_ipv4())
		snprintf(name, sizeof(name), "%08X",
			 (uint32_t)htonl(be64toh(gid->global.interface_id)));
	else
		snprintf(name, sizeof(name), "%016lx%016lx", be64toh(gid->global.subnet_prefix),
			 be64toh(gid->global.interface_id));
	while (!found && fgets(line, sizeof(line), groups))
		found = strstr(line, name);
	fclose(groups);
	return found;
}

Test(multicast, the_host_stays_in_a_group_until_its_last_member_leaves)
{
	const union ibv_gid ours = group(5), other = group(6);
	struct end members[3];

	for (size_t first = 0; first < COUNT(members); first++) {
		in_case("member %zu leaves first", first);
		for (size_t i = 0; i < COUNT(members); i++) {
			open_member(&members[i], &ours);
			open_member(&b, &other);
		}
		for (size_t i = 0; i < COUNT(members); i++) {
			require(kernel_is_in(&ours), "it left too early");
			succeeds(ibv_detach_mcast(members[(first + i) % COUNT(members)].qp, &ours,
						  0));
		}
		require(!kernel_is_in(&ours) && kernel_is_in(&other), "it left the wrong group");
	}
}

Test(multicast, only_ud_joins_only_groups_and_a_member_is_in_use)
{
	const union ibv_gid gid = group(3);

	OPEN(&a, .qp_type = IBV_QPT_RC);
	require_eq(ibv_attach_mcast(a.qp, &gid, 0), EINVAL);
	open_member(&b, &gid);
	require_eq(ibv_attach_mcast(b.qp, &host.gid, 0), EINVAL);
	require_eq(ibv_destroy_qp(b.qp), EBUSY);
	succeeds(ibv_detach_mcast(b.qp, &gid, 0));
	require_eq(ibv_detach_mcast(b.qp, &gid, 0), EINVAL);
	succeeds(ibv_destroy_qp(b.qp));
}

Test(multicast, a_group_takes_as_many_members_as_advertised)
{
	const union ibv_gid gid = group(4);

	pair_open(IBV_QPT_UD);
	for (int i = 0; i < host.limits.max_mcast_qp_attach; i++)
		open_member(&b, &gid);
	require_eq(ibv_attach_mcast(a.qp, &gid, 0), ENOMEM);
	send_to_group(gid);
	expect_one_copy(&b);
}

Test(exhaustion, multicast_groups)
{
	const union ibv_gid extra = group(host.limits.max_mcast_grp);

	OPEN(&a, .qp_type = IBV_QPT_UD);
	for (int i = 0; i < host.limits.max_mcast_grp; i++) {
		const union ibv_gid gid = group(i);

		eventually(ibv_attach_mcast(a.qp, &gid, 0) == 0);
	}
	require_eq(ibv_attach_mcast(a.qp, &extra, 0), ENOMEM);

	for (int i = host.limits.max_mcast_grp; i < host.limits.max_total_mcast_qp_attach; i++) {
		const union ibv_gid gid = group(i % host.limits.max_mcast_grp);

		if (i % host.limits.max_mcast_grp == 0)
			open_member(&b, &gid);
		succeeds(ibv_attach_mcast(b.qp, &gid, 0));
	}
	ends_connect(&a, &a);
	send_to_group(group(host.limits.max_mcast_grp - 1));
	expect_one_copy(&b);
}
