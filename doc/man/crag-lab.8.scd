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
One lab can be up at a time. It needs root, and any local user may open its
devices.

*up* returns when the hosts can talk. *exec* is *crag run* on a host. *stop*,
*start* and *log* act on one host's daemon. *down* ends all that runs on the
hosts, and removes them.

# OPTIONS OF UP

*--link* memif | veth
	memif, the default, joins exactly two hosts and does not reconnect. On veth
	they meet on bridge br0 in namespace crag-switch.

*--nodes* _n_
	The number of hosts. (2)

*--engines* _n_
	The engines of each device. (1)

*--ports* _n_
	The veths of each host, which are its devices, or with *\-- --bond* one. (1)

*--impair* _key_=_value_,...
	Spoil what each host receives, as in loss=1%,delay=50us.

# EXAMPLE

```
crag-lab up
crag-lab exec b crag ping 192.0.2.1
crag-lab down
```

# SEE ALSO

*crag*(1), *cragd*(8)
