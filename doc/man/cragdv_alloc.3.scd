cragdv_alloc(3)

# NAME

cragdv_alloc, cragdv_free - memory that the engine reaches with no system call

# SYNOPSIS

```
#include <infiniband/cragdv.h>

void *cragdv_alloc(size_t length, uint32_t flags);
int cragdv_free(void *start);
```

# DESCRIPTION

The daemon copies to and from a program's pinned memory with system calls.
*cragdv_alloc*() returns zeroed, page-aligned memory that the daemon maps
instead, whoever the user is. Register all or part of it with *ibv_reg_mr*(3).

It takes 2 MiB hugepages and rounds _length_ up to them. If too few are free it
takes ordinary pages, which the daemon maps just the same. With
*CRAGDV_ALLOC_HUGE_ONLY* in _flags_ it fails instead.

*cragdv_free*() gives back what _start_ begins, and does nothing for NULL. The
pages last until the regions on them are deregistered.

# RETURN VALUE

*cragdv_alloc*() returns NULL and sets _errno_ if it fails. *cragdv_free*()
returns 0 or an errno value.

*EINVAL*
	_length_ is 0, or _start_ is not from *cragdv_alloc*().

*EOPNOTSUPP*
	A flag is not known.

*ENOMEM*, *EMFILE*
	Memory or descriptors have run out.

# LIMITATIONS

Each allocation keeps a descriptor open, which the program must not close. So
make a few large ones.

The memory is shared with the children of *fork*(2), not copied.

A region is still copied if it has *IBV_ACCESS_ON_DEMAND*, or if the daemon has run out of mappings.

# EXAMPLES

PREFIX/share/doc/crag/examples/alloc.c

# SEE ALSO

*cragdv*(7), *memfd_create*(2)
