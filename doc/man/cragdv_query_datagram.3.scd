cragdv_query_datagram(3)

# NAME

cragdv_query_datagram - get the addresses of a received datagram

# SYNOPSIS

```
#include <infiniband/cragdv.h>

int cragdv_query_datagram(struct ibv_context *context,
                          const struct ibv_wc *wc, const void *grh,
                          struct cragdv_datagram *datagram, size_t size);
```

# DESCRIPTION

Decodes the 40 bytes of header at the start of a UD receive. _grh_ points to the
start of the receive buffer. _wc_ is the completion, or NULL if you use an
extended CQ. _size_ is the size of _datagram_.

```
struct cragdv_datagram {
    uint64_t comp_mask;
    uint32_t network;
    int32_t gid_index;
    struct sockaddr_storage source;
    struct sockaddr_storage destination;
};
```

_comp_mask_
	Set it to 0, or to *CRAGDV_DATAGRAM_GID_INDEX* to have _gid_index_ filled
	in. Only that lookup makes system calls. On return, _comp_mask_ holds the
	bits that the library understood.

_network_
	*CRAGDV_NETWORK_IPV4*, *CRAGDV_NETWORK_IPV6* or *CRAGDV_NETWORK_ROCE_V1*.
	The completion's _sl_ holds the same value.

_gid_index_
	The destination's index in the GID table. It is *CRAGDV_NO_GID_INDEX* if you
	did not ask for it, for a multicast group, and for an address that has been
	removed.

_source_, _destination_
	*AF_INET* or *AF_INET6* addresses, with port 0. The scope of a link-local
	address is set only if there is a _gid_index_.

# RETURN VALUE

0 or an errno value.

*EOPNOTSUPP*
	The device is not Crag's.

*EINVAL*
	_wc_ lacks *IBV_WC_GRH*, there is no network header at _grh_, or _size_ is
	too small.

# EXAMPLES

PREFIX/share/doc/crag/examples/query_datagram.c

# SEE ALSO

*cragdv*(7), *ibv_create_ah_from_wc*(3)
