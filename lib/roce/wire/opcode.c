/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/wire/opcode.h"

#include "roce/wire/headers.h"

#define FIRST CRAG_IS_FIRST
#define LAST CRAG_IS_LAST
#define ONLY (FIRST | LAST)
#define SEND (CRAG_IS_SEND | CRAG_HAS_PAYLOAD)
#define WRITE (CRAG_IS_WRITE | CRAG_HAS_PAYLOAD)
#define READ_DATA (CRAG_IS_RESPONSE | CRAG_IS_READ | CRAG_HAS_PAYLOAD)
#define MASKED (CRAG_IS_ATOMIC | CRAG_HAS_MASKS | ONLY)
#define RETH CRAG_HAS_RETH
#define AETH CRAG_HAS_AETH
#define IMM CRAG_HAS_IMM
#define IETH CRAG_HAS_IETH

#define LEN_IF(flags, which, length) ((((flags) & (which)) != 0) * (length))

/* `lead` is the transport's own header; `more` is any header that no flag stands for. */
#define ROW(opcode, lead, flags, more)                                                             \
	[opcode] = {flags, CRAG_BTH_LEN + (lead),                                                  \
		    CRAG_BTH_LEN + (lead) + LEN_IF(flags, RETH, CRAG_RETH_LEN) +                   \
			    LEN_IF(flags, AETH, CRAG_AETH_LEN) +                                   \
			    LEN_IF(flags, IMM | IETH, CRAG_IMM_LEN) + (more)}

/* clang-format off */
#define CONNECTED(t, lead) \
	ROW((t) | CRAG_SEND_FIRST,     lead, SEND | FIRST, 0), \
	ROW((t) | CRAG_SEND_MIDDLE,    lead, SEND, 0), \
	ROW((t) | CRAG_SEND_LAST,      lead, SEND | LAST, 0), \
	ROW((t) | CRAG_SEND_LAST_IMM,  lead, SEND | LAST | IMM, 0), \
	ROW((t) | CRAG_SEND_ONLY,      lead, SEND | ONLY, 0), \
	ROW((t) | CRAG_SEND_ONLY_IMM,  lead, SEND | ONLY | IMM, 0), \
	ROW((t) | CRAG_WRITE_FIRST,    lead, WRITE | FIRST | RETH, 0), \
	ROW((t) | CRAG_WRITE_MIDDLE,   lead, WRITE, 0), \
	ROW((t) | CRAG_WRITE_LAST,     lead, WRITE | LAST, 0), \
	ROW((t) | CRAG_WRITE_LAST_IMM, lead, WRITE | LAST | IMM, 0), \
	ROW((t) | CRAG_WRITE_ONLY,     lead, WRITE | ONLY | RETH, 0), \
	ROW((t) | CRAG_WRITE_ONLY_IMM, lead, WRITE | ONLY | RETH | IMM, 0)

#define RELIABLE(t, lead) \
	CONNECTED(t, lead), \
	ROW((t) | CRAG_SEND_LAST_INV,  lead, SEND | LAST | IETH, 0), \
	ROW((t) | CRAG_SEND_ONLY_INV,  lead, SEND | ONLY | IETH, 0), \
	ROW((t) | CRAG_READ_REQUEST,   lead, CRAG_IS_READ | ONLY | RETH, 0), \
	ROW((t) | CRAG_COMPARE_SWAP,   lead, CRAG_IS_ATOMIC | ONLY, CRAG_ATOMICETH_LEN), \
	ROW((t) | CRAG_FETCH_ADD,      lead, CRAG_IS_ATOMIC | ONLY, CRAG_ATOMICETH_LEN), \
	ROW((t) | CRAG_ATOMIC_WRITE,   lead, CRAG_IS_ATOMIC_WRITE | CRAG_HAS_PAYLOAD | ONLY | RETH, 0), \
	ROW((t) | CRAG_READ_FIRST,     0, READ_DATA | FIRST | AETH, 0), \
	ROW((t) | CRAG_READ_MIDDLE,    0, READ_DATA, 0), \
	ROW((t) | CRAG_READ_LAST,      0, READ_DATA | LAST | AETH, 0), \
	ROW((t) | CRAG_READ_ONLY,      0, READ_DATA | ONLY | AETH, 0), \
	ROW((t) | CRAG_ACK,            0, CRAG_IS_RESPONSE | ONLY | AETH, 0), \
	ROW((t) | CRAG_ATOMIC_ACK,     0, CRAG_IS_RESPONSE | CRAG_IS_ATOMIC | ONLY | AETH, CRAG_ATOMICACK_LEN)
/* clang-format on */

const struct crag_opcode crag_opcodes[256] = {
	RELIABLE(CRAG_RC, 0),
	RELIABLE(CRAG_XRC, CRAG_XRCETH_LEN),
	CONNECTED(CRAG_UC, 0),
	ROW(CRAG_UD | CRAG_SEND_ONLY, CRAG_DETH_LEN, SEND | ONLY, 0),
	ROW(CRAG_UD | CRAG_SEND_ONLY_IMM, CRAG_DETH_LEN, SEND | ONLY | IMM, 0),
	ROW(CRAG_MASKED_COMPARE_SWAP, 0, MASKED, CRAG_ATOMICETH_LEN + CRAG_MASKS_LEN),
	ROW(CRAG_MASKED_FETCH_ADD, 0, MASKED, CRAG_ATOMICETH_LEN + CRAG_MASKS_LEN),
	ROW(CRAG_PROBE, 0, CRAG_IS_SELECTIVE, CRAG_PROBE_LEN),
	ROW(CRAG_SACK, 0, CRAG_IS_SELECTIVE | CRAG_IS_RESPONSE | CRAG_HAS_PAYLOAD, CRAG_SACK_LEN),
	ROW(CRAG_CNP, 0, 0, 16),
};
