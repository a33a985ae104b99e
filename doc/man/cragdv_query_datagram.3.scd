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

Reads the 40 bytes that lead a UD receive. _grh_ is the start of the receive
buffer. _wc_ is its completion, or NULL if that came from an extended CQ. _size_
is the sizeof of _datagram_.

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
	in. That asks the daemon; the rest takes no system call. On return it holds
	the bits that were understood.

_network_
	*CRAGDV_NETWORK_IPV4*, *CRAGDV_NETWORK_IPV6* or *CRAGDV_NETWORK_ROCE_V1*.
	The completion's _sl_ holds the same value.

_gid_index_
	That of the destination. It is *CRAGDV_NO_GID_INDEX* if it was not asked
	for, for a multicast group, and for an address that has since been removed.

_source_, _destination_
	*AF_INET* or *AF_INET6*, with port 0. A link-local address has its scope if
	there is a _gid_index_.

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
