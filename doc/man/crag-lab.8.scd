crag-lab(8)

# NAME

crag-lab - make Crag hosts on one machine, with no NIC

# SYNOPSIS

*crag-lab up* [_option_]... [\-- _cragd option_...]++
*crag-lab exec* [*--user* _user_] _host_ _program_ [_argument_]...++
*crag-lab stop* _host_ [*--signal* _signal_]++
*crag-lab* *start* | *log* _host_++
*crag-lab down*

# DESCRIPTION

The hosts a, b, ... are the network namespaces crag-a, crag-b, ..., each with a
*cragd*(8), and with the addresses 192.0.2.1, .2, ... and 2001:db8::1, ::2, ...
A lab needs root, and any local user may open its devices. Several labs can be
up at once if they have different names: see *ENVIRONMENT*.

*up* returns when the hosts can talk. *exec* is *crag run* on a host. *stop*,
*start* and *log* act on one host's daemon. *down* ends all that runs on the
hosts, and removes them.

# OPTIONS OF UP

*--link* memif | veth | shared | udp
	memif, the default, joins exactly two hosts and does not reconnect. On the
	others they meet on bridge br0 in namespace crag-switch. With veth, Crag takes
	over each host's veth. With shared and udp, the kernel keeps it as wire0, and
	Crag uses AF_XDP or a UDP socket. A list of these three, with commas, gives
	the hosts those links in turn.

*--nodes* _n_
	The number of hosts. (2)

*--engines* _n_
	The engines of each device. (1)

*--ports* _n_
	The veths of each host, which are its devices, or with *\-- --bond* one. (1)

*--impair* _key_=_value_,...
	Spoil what each host receives, as in loss=1%,delay=50us. *loss*, *corrupt*,
	*duplicate* and *reorder* take a share of the frames. *paths*=_n_,*skew*=_time_
	gives each frame one of _n_ paths, whose delays differ by up to _time_. *rate*,
	*queue* and *mark* make a bottleneck.

# ENVIRONMENT

*CRAG_LAB*
	The name of the lab that a command acts on: up to 32 letters, digits, hyphens
	and underscores. The namespaces of a lab named _name_ are crag-_name_-a,
	crag-_name_-b, ... and crag-_name_-switch. If the variable is unset or empty,
	the command acts on the lab that has no name.

	Labs use the same addresses, but no frame passes from one to another, and
	*down* removes only its own. They share the machine's CPUs and its free
	hugepages. With *\-- --idle sleep*, an idle lab leaves the CPUs to the others.

# FILES

/run/crag/lab, /run/crag/lab-_name_
	The lab's state and its memif socket, and a folder for each host with the
	daemon's log and DPDK's runtime files.

# EXAMPLES

```
crag-lab up
crag-lab exec b crag ping 192.0.2.1
crag-lab down
```

A second lab, beside the first:

```
export CRAG_LAB=lossy
crag-lab up --impair loss=1%
crag-lab exec b crag ping 192.0.2.1
crag-lab down
```

# SEE ALSO

*crag*(1), *cragd*(8)
