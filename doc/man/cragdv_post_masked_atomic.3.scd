cragdv_post_masked_atomic(3)

# NAME

cragdv_post_masked_atomic - compare and swap, or add to, parts of a remote word

# SYNOPSIS

```
#include <infiniband/cragdv.h>

int cragdv_post_masked_atomic(struct ibv_qp *qp,
                              const struct cragdv_masked_atomic *wr);
```

# DESCRIPTION

Posts one request to an RC QP on which masked atomics are switched on: see
*cragdv_enable_qp*(3). Do not call it between *ibv_wr_start*(3) and
*ibv_wr_complete*(3).

```
struct cragdv_masked_atomic {
    uint64_t comp_mask;    /* 0 */
    uint64_t wr_id;
    uint32_t opcode;
    uint32_t send_flags;   /* IBV_SEND_SIGNALED, IBV_SEND_FENCE */
    uint64_t remote_addr;  /* a multiple of 8 */
    uint32_t rkey;
    uint32_t reserved;
    struct ibv_sge result; /* 8 bytes, for the word as it was */
    union {
        struct { uint64_t compare, compare_mask, swap, swap_mask; } cmp_swp;
        struct { uint64_t add, field_tops; } fetch_add;
    };
};
```

*CRAGDV_MASKED_CMP_AND_SWP*
	If the word equals _compare_ in the bits of _compare_mask_, the bits of
	_swap_mask_ take their values from _swap_. A _compare_mask_ of 0 always
	matches. It completes as *IBV_WC_COMP_SWAP*.

*CRAGDV_MASKED_FETCH_AND_ADD*
	Adds _add_ to the word. Each bit of _field_tops_ marks the highest bit of a
	field, and the carry out of it is dropped: 0x8000800080008000 makes four
	counters of 16 bits. It completes as *IBV_WC_FETCH_ADD*.

In all other respects they behave like the standard atomics. The key and the
peer's QP need *IBV_ACCESS_REMOTE_ATOMIC*. The request counts against
_max_rd_atomic_. It is executed only once, even if it is retransmitted. It is
atomic with respect to all other atomics on the peer's device.

# RETURN VALUE

0 or an errno value.

*EOPNOTSUPP*
	Masked atomics are off on this QP, the device is not Crag's, or _opcode_ or
	a bit of _comp_mask_ is not known.

*EINVAL*
	_result_ is not 8 bytes long, or the QP has not reached RTS.

*ENOMEM*
	The send queue is full.

If masked atomics are off at the peer, the request completes with
*IBV_WC_REM_INV_REQ_ERR*. The peer retries the operation when one of its own
threads changes the word at the same time. After 65536 failed attempts in a row,
the request completes with *IBV_WC_REM_ACCESS_ERR*.

# WIRE FORMAT

The BTH opcodes are 0xd3 for compare-and-swap and 0xd4 for fetch-and-add. The
standard AtomicETH follows, and then two big-endian 64-bit masks: _swap_mask_ or
_field_tops_, and _compare_mask_ or 0. The answer is the standard atomic
acknowledgement.

# EXAMPLES

PREFIX/share/doc/crag/examples/masked_atomics.c

# SEE ALSO

*cragdv*(7), *ibv_post_send*(3)
