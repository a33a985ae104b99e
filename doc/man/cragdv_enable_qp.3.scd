cragdv_enable_qp(3)

# NAME

cragdv_enable_qp, cragdv_query_qp - switch on the extensions that a peer must know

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

An RC connection that librdmacm makes between two Crag hosts has them on by the
time that it is established. The hosts agree in the Q_Key field of the REQ and
the REP, which Linux ignores. With any other peer they stay off.

*cragdv_enable_qp*() switches them on for an RC QP in any state. _capabilities_
is *CRAGDV_CAP_MASKED_ATOMICS*. Call it at both ends, before either posts one.
They stay on until the QP is moved to RESET.

*cragdv_query_qp*() tells what is on, with no system call. _size_ is the sizeof
of _attr_.

```
struct cragdv_qp_attr {
    uint64_t comp_mask; /* no member is optional yet */
    uint64_t enabled;   /* enum cragdv_capability */
};
```

# RETURN VALUE

0 or an errno value.

*EOPNOTSUPP*
	The device is not Crag's, the QP is not RC, _capabilities_ is anything else,
	or the daemon is too old.

*EINVAL*
	_size_ is too small.

# EXAMPLES

PREFIX/share/doc/crag/examples/masked_atomics.c and remote_counter.c

# SEE ALSO

*cragdv*(7), *cragdv_post_masked_atomic*(3)
