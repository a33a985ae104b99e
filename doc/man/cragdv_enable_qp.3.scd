cragdv_enable_qp(3)

# NAME

cragdv_enable_qp, cragdv_query_qp - enable extensions that the peer must support

# SYNOPSIS

```
#include <infiniband/cragdv.h>

int cragdv_enable_qp(struct ibv_qp *qp, uint64_t capabilities);
int cragdv_query_qp(struct ibv_qp *qp, struct cragdv_qp_attr *attr,
                    size_t size);
```

# DESCRIPTION

Masked atomics use opcodes that only Crag knows, so a QP neither sends nor
accepts them until they are switched on.

librdmacm switches them on when it establishes an RC connection between two Crag
hosts. The hosts negotiate this in the Q_Key field of the REQ and the REP, which
Linux ignores. With any other peer they stay off.

*cragdv_enable_qp*() switches them on for an RC QP in any state. _capabilities_
is *CRAGDV_CAP_MASKED_ATOMICS*. Call it at both ends, before either posts one.
They stay on until the QP is moved to RESET.

*cragdv_query_qp*() reports which extensions are on. It makes no system call.
_size_ is the size of _attr_.

```
struct cragdv_qp_attr {
    uint64_t comp_mask; /* no member is optional yet */
    uint64_t enabled;   /* enum cragdv_capability */
};
```

# RETURN VALUE

0 or an errno value.

*EOPNOTSUPP*
	The device is not Crag's, the QP is not RC, or _capabilities_ has another
	value.

*EINVAL*
	_size_ is too small.

# EXAMPLES

PREFIX/share/doc/crag/examples/masked_atomics.c and remote_counter.c

# SEE ALSO

*cragdv*(7), *cragdv_post_masked_atomic*(3)
