crag-perf(1)

# NAME

crag-perf - measure RC bandwidth and latency on Crag, and check the data

# SYNOPSIS

*crag-perf pair* [_option_]...++
*crag-perf* [_EAL options_] \-- [*--server* | *--client* _address_] [_option_]...++
*crag-perf --attach* [*--server* | *--client* _address_] [_option_]...

# DESCRIPTION

*pair* runs two devices that are joined by memif, each on one core. With EAL
options, *crag-perf* runs one device on the port that they name. It then accepts
the options of *cragd*(8), such as *--address*. With *--attach* it is an
ordinary client of a running daemon.

A server waits for clients, and each client chooses its test. Without *--server*
or *--client*, both ends run on one device. The exit status is 1 if any byte
arrived wrong.

# THE TEST

Each of these options is also a command at the prompt, as in *set size 64*.
Defaults are in parentheses.

*--op* write | read | send
	The operation. (write)

*--size* _bytes_
	The message size. 64,4K measures both sizes, and 64..1M doubles from the
	first to the last. (64K)

*--seconds* _s_
	How long to measure each size. (2)

*--latency*
	Send one message at a time.

*--memory* shared | heap
	Use shared memory, which the engine maps, or the heap, which it copies.
	(shared)

*--qps* _n_, *--idle-qps* _n_
	The number of active QPs, and of extra QPs that send one message and then
	stay idle.

*--bulk* _bytes_
	Keep an extra QP busy with WRITEs of this size.

*--depth* _n_, *--batch* _n_
	The number of messages in flight, and the number in each post.

*--inline* _bytes_
	Post messages up to this size inline. (64)

# OTHER OPTIONS

*-i*, *--interactive*, *--cmdline-file* _file_
	Read commands at a prompt, or first from a file. *help* lists the commands.

*--json*
	Print each result as a JSON object on one line.

*--stats-period* _s_
	Show the port's statistics every _s_ seconds.

*--once*
	Exit after serving one client.

*--tcp-port* _n_
	The TCP port on which the server listens. (18600)

*--device* _name_
	The device to use with *--attach*.

*--gid* _n_
	The index of the local GID.

*--user* _name_
	As root, open the device as this user.

*--impair* _key_=_value_,...
	With *pair*, spoil the link in each direction, as in loss=1%,delay=50us or
	paths=8,skew=50us. The keys are those of *crag-lab*(8).

*--loss* _percent_
	With *pair*, drop this percentage of the frames.

# EXAMPLE

```
crag-perf pair --op send --size 64..1M
```

# SEE ALSO

*crag*(1), *cragd*(8)
