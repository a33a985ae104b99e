cragdv(7)

# NAME

cragdv - what Crag offers beyond the standard verbs

# SYNOPSIS

*\#include <infiniband/cragdv.h>*

```
cc program.c $(pkg-config --cflags --libs crag)
```

# DESCRIPTION

The calls are in Crag's own libibverbs, and take its ordinary objects. Any
thread may make them. For another device's objects they fail with *EOPNOTSUPP*.

*cragdv_query_device*(3)
	What the library and the daemon can do.

*cragdv_query_datagram*(3)
	The addresses of a received datagram.

*cragdv_enable_qp*(3), *cragdv_post_masked_atomic*(3)
	Atomics on parts of a 64-bit word, between Crag hosts.

*cragdv_post_fast_reg*(3)
	A key for a list of pieces and one I/O, made by a work request.

*cragdv_alloc*(3)
	Memory that the engine reaches with no system call.

# COMPATIBILITY

A program keeps working on later libraries and daemons. Symbols are versioned,
and a structure only grows at its end.

A call that fills a structure takes its _size_. The library writes no more than
that, and zeroes what it does not know. In a structure that a call only reads,
_comp_mask_ names the optional members that are set; a bit that the library does
not know fails the call with *EOPNOTSUPP*.

A program that must also start on a library that lacks some call looks that call
up with *dlsym*(3), after *cragdv_query_device*(3) has reported its capability.

# FILES

PREFIX/share/doc/crag/examples
	A short program for each extension.

# SEE ALSO

*ibv_open_device*(3)
