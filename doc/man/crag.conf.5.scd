crag.conf(5)

# NAME

crag.conf - the settings of cragd

# DESCRIPTION

*cragd*(8) reads /etc/crag/crag.conf when it starts. Settings are _key_ = _value_
lines above the first section, or under [global]. # and ; begin a comment.
Letter case matters only in paths, drivers' arguments and the names of users and
groups. In a size, K, M, G and T are powers of 1024, also when written GB or GiB.

An unknown key is refused, and so is a key that is set twice, unless it repeats.
A file that one release accepts means the same in every later one.
*cragd --check-config* checks the file, and *crag check* checks the host against it.

Defaults are in brackets.

# THE HOST

*port* = _device_
	A PCI address or a virtual device, with its driver's arguments after commas.
	It repeats, for crag0, crag1, ...: NICs first, in rising order.

*cores* = _list_ | auto
	One engine runs on each CPU, as in 2-5, 8. (auto: the last CPU)

*hugepages* = _size_ | off | auto
	How much to take at the start, of those that the host has reserved. (auto:
	use them if 128M are free)

*idle* = auto | spin | yield | nap | sleep
	What an engine does when it has no work. (auto)

# THE LINK

*mtu* = _bytes_
	4200 allows RoCE's largest MTU, 4096. (1500)

*mac* = _address_
	Of crag0, which makes its GUID from it. (the port's)

*address* = _address_/_bits_ [dev crag1]
	Added at the start; after that *ip*(8) rules it. It repeats.

*bond* = on | off
	Make all ports one device, which outlives the loss of a link. (off)

*roce-v1* = on | off
	Give every address a RoCE v1 GID too. (off)

*pause* = keep | off | rx | tx | on
	Whether the NIC obeys pause frames, sends them, or both. (keep)

*pfc* = keep | off | _priorities_
	Those from 0 to 7 that are paused one by one. (keep)

# USERS

*allow* = all | none | _group_
	Who may use the device besides the daemon's user. (none)

*socket* = _path_
	Where to listen. Clients then need CRAG_SOCKET. (under /run/crag)

*quota* = [_user_:]_name_=_limit_, ...
	What one user may hold, as in qps=1000, alice:ring-memory=2G. The manual's
	page on security lists the names. It repeats.

The keys *trust* and *strict-memory* are accepted, and have no effect.

# CONGESTION

*max-in-flight* = _size_
	The most that one QP has unacknowledged. (1M)

*dcqcn* = on | off
	Slow down for ECN marks, by sending and obeying CNPs. (on)

*dcqcn-min-rate* = _Mb/s_
	Below which no QP is slowed. (10)

*dcqcn-step* = _Mb/s_
	What a calm period adds. (5)

*dcqcn-period* = _microseconds_
	Between changes of a QP's rate. (100)

*cnp-interval* = _microseconds_
	The least time between a QP's CNPs. (4)

*cnp-dscp* = _dscp_, *cnp-priority* = _0 to 7_
	How CNPs are marked. (48 and 6)

# QOS

*default-dscp* = _dscp_
	From 0 to 63, or a name such as AF31. It marks the packets of programs that
	set no traffic class. (0)

*qos* = on | off
	Mark and weigh rdma_cm connections by their service. (off)

A section [service _name_] defines a service, or changes the built-in nvme-of or
iser. It takes these keys:

*ports* = _list_ | none
	Up to eight ports and ranges.

*port-space* = tcp | udp | any
	(any)

*sl* = _0 to 15_, *dscp* = _dscp_, *vlan-priority* = _0 to 7_
	How its packets are marked. (0, default-dscp, and sl modulo 8)

*weight* = _1 to 100_
	Its share of a busy engine. All other traffic together has 1. (1)

# EXAMPLE

```
port = 0000:3b:00.0
cores = 2-3
hugepages = 512M
mtu = 4200
address = 192.0.2.10/24
allow = all
```

There are more in PREFIX/share/doc/crag/examples.

# SEE ALSO

*cragd*(8), *crag*(1)
