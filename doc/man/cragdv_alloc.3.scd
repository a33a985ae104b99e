cragdv_alloc(3)

# NAME

cragdv_alloc, cragdv_free - allocate memory that the daemon accesses directly

# SYNOPSIS

```
#include <infiniband/cragdv.h>

void *cragdv_alloc(size_t length, uint32_t flags);
int cragdv_free(void *start);
```

# DESCRIPTION

The daemon needs system calls to copy to and from a program's private memory.
*cragdv_alloc*() returns zeroed, page-aligned shared memory, which the daemon
maps instead. It needs no privilege. Register all or part of the memory with
*ibv_reg_mr*(3).

The call uses 2 MiB hugepages, and rounds _length_ up to a multiple of that
size. If too few are free it uses ordinary pages, which the daemon also maps.
With *CRAGDV_ALLOC_HUGE_ONLY* in _flags_ it fails instead.

*cragdv_free*() frees the allocation that begins at _start_. It does nothing if
_start_ is NULL. The pages remain until all regions on them are deregistered.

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

Each allocation keeps a file descriptor open, so prefer a few large allocations.
The program must not close these descriptors.

The memory is shared with the children of *fork*(2), not copied.

The daemon does not map a region that has *IBV_ACCESS_ON_DEMAND*, or when it has
run out of mappings. Such a region is copied like private memory.

# EXAMPLES

PREFIX/share/doc/crag/examples/alloc.c

# SEE ALSO

*cragdv*(7), *memfd_create*(2)
