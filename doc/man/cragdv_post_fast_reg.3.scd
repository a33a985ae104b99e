cragdv_post_fast_reg(3)

# NAME

cragdv_alloc_fast_key, cragdv_post_fast_reg - register a scatter list with a
work request

# SYNOPSIS

```
#include <infiniband/cragdv.h>

struct ibv_mw *cragdv_alloc_fast_key(struct ibv_pd *pd, uint32_t max_pieces);
int cragdv_post_fast_reg(struct ibv_qp *qp, const struct cragdv_fast_reg *wr);
```

# DESCRIPTION

A fast registration presents several pieces of registered memory to a peer as
one range, typically for one I/O. The engine executes it in send queue order, so
you can post the SEND that carries the key right after it. The peer need not run
Crag.

*cragdv_alloc_fast_key*() creates a type 2 memory window with room for
_max_pieces_ pieces. You can reuse it for many registrations. Free it with
*ibv_dealloc_mw*(3).

*cragdv_post_fast_reg*() posts one request to an RC or UC QP of the key's PD. It
completes as *IBV_WC_BIND_MW*. Do not call it between *ibv_wr_start*(3) and
*ibv_wr_complete*(3).

```
struct cragdv_fast_reg {
    uint64_t comp_mask;  /* 0 */
    uint64_t wr_id;
    uint32_t send_flags; /* IBV_SEND_SIGNALED, IBV_SEND_FENCE */
    uint32_t access;     /* IBV_ACCESS_REMOTE_* */
    struct ibv_mw *key;
    uint64_t iova;       /* the peer's address of the first byte */
    const struct ibv_sge *pieces;
    uint32_t num_pieces;
    uint32_t reserved;
};
```

The call copies the list, and advances _key->rkey_ to the value that the peer
must use. The values repeat after 256 registrations.

A piece may have any alignment, and any length except 0. Its region needs
*IBV_ACCESS_MW_BIND*, and also *IBV_ACCESS_LOCAL_WRITE* if the peer may write to
it. A region cannot be deregistered while a key is bound to it.

The peer of _qp_ can use the key until *IBV_WR_LOCAL_INV* or the peer's
*IBV_WR_SEND_WITH_INV* invalidates it. Once the invalidation has completed,
every access is refused. Invalidate the key before you register it again. If its
QP fails, the key may be either valid or invalid, so free it and allocate
another.

# RETURN VALUE

*cragdv_alloc_fast_key*() returns NULL and sets _errno_ if it fails.
*cragdv_post_fast_reg*() returns 0 or an errno value.

*EOPNOTSUPP*
	The device is not Crag's, or a bit of _comp_mask_ is not known.

*EINVAL*
	_max_pieces_ is 0 or above _max_fast_reg_pieces_ of
	*cragdv_query_device*(3); _num_pieces_ is 0 or above the QP's
	_max_send_sge_; _access_ has another flag; or the QP is UD, or has not
	reached RTS.

*ENOMEM*
	The send queue is full, or the device has no window left.

The request completes with *IBV_WC_MW_BIND_ERR* if the key is still valid or has
too little room, or if a piece is not allowed.

# LIMITATIONS

The key cannot be used as an lkey. Local requests must name the pieces
themselves. An atomic operation must lie within one piece.

# EXAMPLES

PREFIX/share/doc/crag/examples/fast_reg.c

# SEE ALSO

*cragdv*(7), *ibv_alloc_mw*(3), *ibv_post_send*(3)
