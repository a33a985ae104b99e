cragdv(7)

# NAME

cragdv - what Crag offers beyond the standard verbs

# SYNOPSIS

*\#include <infiniband/cragdv.h>*

```
cc program.c $(pkg-config --cflags --libs crag)
```

# DESCRIPTION

These functions are in Crag's libibverbs, and take its ordinary objects. Any
thread may call them. They fail with *EOPNOTSUPP* for objects of another device.

*cragdv_query_device*(3)
	Find out which extensions are available.

*cragdv_query_datagram*(3)
	Get the addresses of a received datagram.

*cragdv_enable_qp*(3), *cragdv_post_masked_atomic*(3)
	Run atomic operations on parts of a 64-bit word, between Crag hosts.

*cragdv_post_fast_reg*(3)
	Register a scatter list under one key, with a work request.

*cragdv_alloc*(3)
	Allocate memory that the daemon accesses with no system call.

# COMPATIBILITY

A program keeps working with later releases of Crag. Symbols are versioned, and
structures grow only at the end. The library and the daemon must come from the
same installation.

A call that fills a structure takes its _size_. The library writes no more than
that, and zeroes members that it does not know. In a structure that a call only
reads, _comp_mask_ says which optional members are set. An unknown bit makes the
call fail with *EOPNOTSUPP*.

To run with a library that may lack a function, check its capability with
*cragdv_query_device*(3), and then look the function up with *dlsym*(3).

# FILES

PREFIX/share/doc/crag/examples
	A short program for each extension.

# SEE ALSO

*ibv_open_device*(3)
