crag-perf(1)

# NAME

crag-perf - measure RC traffic on Crag, and check its bytes

# SYNOPSIS

*crag-perf pair* [_option_]...++
*crag-perf* [_EAL options_] \-- [*--server* | *--client* _address_] [_option_]...++
*crag-perf --attach* [*--server* | *--client* _address_] [_option_]...

# DESCRIPTION

*pair* runs two devices that are joined by memif, on a core each. With EAL
options it runs one device on their port, and takes the options of *cragd*(8), such
as *--address*. With *--attach* it is a plain client of a running daemon.

A server waits for clients, which choose the test. Without a role, both ends are
on one device. The exit status is 1 if a byte arrived wrong.

# THE TEST

Each is also a command at the prompt, as in *set size 64*.

*--op* write | read | send
	The operation. (write)

*--size* _bytes_
	Of a message. 64,4K and 64..1M are sweeps. (64K)

*--seconds* _s_
	For each size. (2)

*--latency*
	Send one message at a time.

*--memory* shared | heap
	Memory that the engine maps, or that it copies. (shared)

*--qps* _n_, *--idle-qps* _n_
	The QPs that take turns, and more that carry one message and then idle.

*--bulk* _bytes_
	Keep one more QP full of WRITEs of this size.

*--depth* _n_, *--batch* _n_
	The messages in flight, and those of one post.

*--inline* _bytes_
	Post messages up to this size inline. (64)

# OTHER OPTIONS

*-i*, *--interactive*, *--cmdline-file* _file_
	Take commands at a prompt, or from a file first. *help* lists them.

*--json*, *--stats-period* _s_
	Print a JSON object a line; show the port's statistics that often.

*--once*, *--tcp-port* _n_
	Serve only one client; where the server listens. (18600)

*--device* _name_, *--gid* _n_
	With *--attach*, the device; the GID's index.

*--user* _name_
	As root, open the device as this user.

*--loss* _percent_
	Lose that share of a pair's frames.

# EXAMPLE

```
crag-perf pair --op send --size 64..1M
```

# SEE ALSO

*crag*(1), *cragd*(8)
