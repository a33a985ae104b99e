/* SPDX-License-Identifier: BSD-3-Clause */
/* The program is assembled here, so that building Crag needs no compiler for BPF. */
#include "xdp/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/if_link.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_common.h>

#include "roce/wire/headers.h"

#define IPV4_FRAGMENT_BITS 0x3fff

enum {
	RESULT = BPF_REG_0,
	ARG1,
	ARG2,
	ARG3,
	ARG4,
	VALUE,
	CONTEXT,
	FRAME, /* moved on by a VLAN tag, so that offsets behind the MACs stay the same */
	GROUP, /* whether the destination MAC is a multicast one */
	STACK = BPF_REG_10
};

/* A jump holds one of these in place of its offset until the program is linked. */
enum label {
	UNTAGGED = 1,
	NOT_IPV4,
	FIND_ADDRESS,
	TAKE,
	PASS,
	LABELS
};

#define L3 CRAG_ETH_LEN
#define HEADERS (-70) /* their place on the stack, which aligns the IP header */
#define IS_LABEL 0xff /* no instruction has this code */

#define OP(op, to, from, offset, number)                                                           \
	{                                                                                          \
		.code = (op), .dst_reg = (to), .src_reg = (from), .off = (offset),                 \
		.imm = (int32_t)(number)                                                           \
	}
#define LABEL(label) OP(IS_LABEL, 0, 0, label, 0)
#define SET(to, number) OP(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number)
#define COPY(to, from) OP(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define APPLY(op, to, number) OP(BPF_ALU64 | BPF_##op | BPF_K, to, 0, 0, number)
#define LOAD(size, to, from, offset) OP(BPF_LDX | BPF_MEM | BPF_##size, to, from, offset, 0)
#define STORE(offset, number) OP(BPF_ST | BPF_MEM | BPF_W, FRAME, 0, offset, number)
#define JUMP_IF(test, what, number, label) OP(BPF_JMP | BPF_##test | BPF_K, what, 0, label, number)
#define JUMP(label) OP(BPF_JMP | BPF_JA, 0, 0, label, 0)
#define CALL(helper) OP(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
#define RETURN OP(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)
#define MAP(to, fd) OP(BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, fd), OP(0, 0, 0, 0, 0)

/* Some drivers leave no byte of a frame where a program could read it directly. */
#define FETCH(bytes)                                                                               \
	COPY(ARG1, CONTEXT), SET(ARG2, 0), COPY(ARG3, STACK), APPLY(ADD, ARG3, HEADERS),           \
		SET(ARG4, bytes), CALL(xdp_load_bytes), JUMP_IF(JNE, RESULT, 0, PASS)
#define EXPECT(size, offset, number)                                                               \
	LOAD(size, VALUE, FRAME, offset), JUMP_IF(JNE, VALUE, number, PASS)

/* Takes the labels out, and turns the jumps to them into offsets. Returns the new length. */
static int
link_jumps(struct bpf_insn *code, int length)
{
	int places[LABELS] = {0}, kept = 0;

	for (int i = 0; i < length; i++)
		if (code[i].code == IS_LABEL)
			places[code[i].off] = kept;
		else
			code[kept++] = code[i];
	for (int i = 0; i < kept; i++)
		if (BPF_CLASS(code[i].code) == BPF_JMP && code[i].off)
			code[i].off = (int16_t)(places[code[i].off] - i - 1);
	return kept;
}

/* It takes what crag_packet_parse takes for RoCE, if that is for a group or for the device. */
static int
load_code(const struct xdp_program *program, bool roce_v1)
{
	struct bpf_insn code[] = {
		COPY(CONTEXT, ARG1),
		FETCH(L3 + CRAG_VLAN_LEN + CRAG_IPV4_LEN + CRAG_UDP_LEN),
		COPY(FRAME, STACK),
		APPLY(ADD, FRAME, HEADERS),
		LOAD(B, GROUP, FRAME, 0),
		LOAD(H, VALUE, FRAME, L3 - 2),
		JUMP_IF(JNE, VALUE, htobe16(CRAG_ETHERTYPE_VLAN), UNTAGGED),
		APPLY(ADD, FRAME, CRAG_VLAN_LEN),
		LOAD(H, VALUE, FRAME, L3 - 2),

		LABEL(UNTAGGED),
		JUMP_IF(JNE, VALUE, htobe16(CRAG_ETHERTYPE_IPV4), NOT_IPV4),
		EXPECT(B, L3 + 9, IPPROTO_UDP),
		EXPECT(B, L3, 0x45),
		EXPECT(H, L3 + CRAG_IPV4_LEN + 2, htobe16(CRAG_UDP_PORT)),
		LOAD(H, VALUE, FRAME, L3 + 6),
		JUMP_IF(JSET, VALUE, htobe16(IPV4_FRAGMENT_BITS), PASS),
		/* What stands in front of the destination makes way for the rest of a GID. */
		STORE(L3 + 4, 0),
		STORE(L3 + 8, 0),
		STORE(L3 + 12, htobe32(0xffff)),
		APPLY(ADD, FRAME, L3 + 4),
		JUMP(FIND_ADDRESS),

		LABEL(NOT_IPV4),
		JUMP_IF(JEQ, VALUE, htobe16(CRAG_ETHERTYPE_ROCE_V1), roce_v1 ? TAKE : PASS),
		JUMP_IF(JNE, VALUE, htobe16(CRAG_ETHERTYPE_IPV6), PASS),
		FETCH(L3 + CRAG_VLAN_LEN + CRAG_GRH_LEN + CRAG_UDP_LEN),
		EXPECT(B, L3 + 6, IPPROTO_UDP),
		EXPECT(H, L3 + CRAG_GRH_LEN + 2, htobe16(CRAG_UDP_PORT)),
		APPLY(ADD, FRAME, L3 + 24),

		LABEL(FIND_ADDRESS),
		JUMP_IF(JSET, GROUP, 1, TAKE),
		MAP(ARG1, program->addresses),
		COPY(ARG2, FRAME),
		CALL(map_lookup_elem),
		JUMP_IF(JEQ, RESULT, 0, PASS),

		LABEL(TAKE),
		MAP(ARG1, program->sockets),
		LOAD(W, ARG2, CONTEXT, offsetof(struct xdp_md, rx_queue_index)),
		SET(ARG3, XDP_PASS), /* for a queue without a socket */
		CALL(redirect_map),
		RETURN,

		LABEL(PASS),
		SET(RESULT, XDP_PASS),
		RETURN,
	};
	/* Without this flag a driver refuses an MTU that does not fit a page. */
	struct bpf_prog_load_opts options = {.sz = sizeof(options),
					     .expected_attach_type = BPF_XDP,
					     .prog_flags = BPF_F_XDP_HAS_FRAGS};

	return bpf_prog_load(BPF_PROG_TYPE_XDP, "crag", "Dual BSD/GPL", code,
			     link_jumps(code, RTE_DIM(code)), &options);
}

int
crag_xdp_load(struct xdp_program *program, unsigned int queues, bool roce_v1)
{
	program->addresses = bpf_map_create(BPF_MAP_TYPE_HASH, "crag_addresses",
					    sizeof(struct crag_gid), 1, CRAG_NET_GIDS, NULL);
	if (program->addresses < 0)
		return program->addresses;
	program->sockets = bpf_map_create(BPF_MAP_TYPE_XSKMAP, "crag_sockets", sizeof(uint32_t),
					  sizeof(int), queues, NULL);
	if (program->sockets < 0)
		return program->sockets;
	program->code = load_code(program, roce_v1);
	return RTE_MIN(program->code, 0);
}

int
crag_xdp_attach(struct xdp_program *program, unsigned int ifindex)
{
	struct bpf_link_create_opts options = {.sz = sizeof(options), .flags = XDP_FLAGS_DRV_MODE};

	program->link = bpf_link_create(program->code, (int)ifindex, BPF_XDP, &options);
	return program->link == -EEXIST ? -EBUSY : RTE_MIN(program->link, 0);
}

int
crag_xdp_replace(const struct xdp_program *program)
{
	return bpf_link_update(program->link, program->code, NULL);
}

void
crag_xdp_unload(struct xdp_program *program)
{
	const int descriptors[] = {program->link, program->code, program->sockets,
				   program->addresses};

	for (size_t i = 0; i < RTE_DIM(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
	*program = XDP_NO_PROGRAM;
}

int
crag_xdp_set_socket(const struct xdp_program *program, unsigned int queue, int sock)
{
	return bpf_map_update_elem(program->sockets, &queue, &sock, BPF_ANY);
}

static bool
is_listed(const struct crag_gid *gid, const struct crag_net_gid *list, unsigned int count)
{
	while (count && !crag_gid_equal(&list[count - 1].gid, gid))
		count--;
	return count;
}

int
crag_xdp_set_addresses(const struct xdp_program *program, const struct crag_net_gid *list,
		       unsigned int count)
{
	struct crag_gid kept, next;
	const struct crag_gid *last = NULL;
	int err = 0;

	while (!err && !bpf_map_get_next_key(program->addresses, last, &next)) {
		if (is_listed(&next, list, count)) {
			kept = next;
			last = &kept;
		} else {
			err = bpf_map_delete_elem(program->addresses, &next);
		}
	}
	for (unsigned int i = 0; i < count && !err; i++)
		err = bpf_map_update_elem(program->addresses, &list[i].gid, "", BPF_ANY);
	return err;
}

void
crag_xdp_name_attached(unsigned int ifindex, char *text, size_t size)
{
	struct bpf_xdp_query_opts attached = {.sz = sizeof(attached)};
	struct bpf_prog_info info = {0};

	bpf_xdp_query((int)ifindex, 0, &attached);

	uint32_t id = attached.drv_prog_id ?: attached.skb_prog_id ?: attached.hw_prog_id;
	int fd = bpf_prog_get_fd_by_id(id);

	if (fd >= 0) {
		bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){sizeof(info)});
		close(fd);
	}
	snprintf(text, size, "%s%sid %u", info.name, *info.name ? ", " : "", id);
}
