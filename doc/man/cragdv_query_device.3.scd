cragdv_query_device(3)

# NAME

cragdv_is_supported, cragdv_query_device - find Crag's devices and their extensions

# SYNOPSIS

```
#include <infiniband/cragdv.h>

bool cragdv_is_supported(struct ibv_device *device);
int cragdv_query_device(struct ibv_context *context,
                        struct cragdv_device_attr *attr, size_t size);
```

# DESCRIPTION

*cragdv_is_supported*() tells whether _device_ is Crag's.

*cragdv_query_device*() fills _attr_. _size_ is the size of _attr_.

```
struct cragdv_device_attr {
    uint64_t comp_mask;            /* no member is optional yet */
    uint64_t capabilities;
    uint64_t library_capabilities;
    uint32_t max_fast_reg_pieces;
    uint32_t reserved;
};
```

_capabilities_ has one of these bits for each available extension.
_library_capabilities_ has the same value.

*CRAGDV_CAP_QUERY_DATAGRAM*
	*cragdv_query_datagram*(3).

*CRAGDV_CAP_MASKED_ATOMICS*
	*cragdv_post_masked_atomic*(3).

*CRAGDV_CAP_FAST_REG*
	*cragdv_post_fast_reg*(3), with up to _max_fast_reg_pieces_ in a list.

*CRAGDV_CAP_ALLOC*
	*cragdv_alloc*(3).

# RETURN VALUE

*cragdv_query_device*() returns 0 or an errno value.

*EOPNOTSUPP*
	The device is not Crag's.

*EINVAL*
	_size_ does not cover _capabilities_.

# EXAMPLES

PREFIX/share/doc/crag/examples/query_device.c

# SEE ALSO

*cragdv*(7), *ibv_query_device_ex*(3)
