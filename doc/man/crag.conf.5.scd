crag.conf(5)

# NAME

crag.conf - the settings of cragd

# DESCRIPTION

*cragd*(8) reads /etc/crag/crag.conf when it starts, and at a reload. Write
settings as _key_ = _value_ lines, above the first section or under [global]. The characters # and ;
begin a comment. Letter case matters only in paths, driver arguments, and the
names of interfaces, users and groups. In a size, K, M, G and T are powers of 1024, also
when written as GB or GiB.

Separate the items of a list with commas. *cragd* warns if a comment looks like
more of the line, as in quota = qps=10; cqs=20, which sets only qps.

An unknown key is an error. So is setting a key twice, unless it is repeatable.
A file that one release accepts has the same meaning in every later release.

*cragd --check-config* checks the file, and *crag check* checks the host against
it.

Defaults are in parentheses.

# THE HOST

*port* = _device_
	An interface such as eth0, from which Crag takes only RoCE: by AF_XDP where
	that works, or else by a UDP socket. udp:eth0 always uses a socket. Or a PCI
	address or a virtual device to take over, with its driver's arguments after
	commas. Repeat it for crag0, crag1, ... List NICs first, in order of PCI
	address, and interfaces last. *address*, *mac* and *bond* do not apply to an
	interface.

*cores* = _list_ | auto
	The CPUs to use, as in 2-5, 8. Each runs one engine, a thread that polls the
	port and runs the transport. (auto: the last CPU)

*hugepages* = _size_ | off | auto
	How much of the host's hugepage memory to allocate at the start. (auto: use
	hugepages if 128M are free)

*idle* = auto | spin | yield | nap | sleep
	What an engine does when it has no work. On an interface, auto means sleep.
	(auto)

*log-level* = error | warning | info | debug
	error logs the daemon's own failures, and each reload. warning adds what goes
	wrong for clients, info a device's changes of state, and debug each client's
	arrival and end. (info)

# THE LINK

*mtu* = _bytes_
	The link MTU. 4200 allows the largest RoCE MTU, 4096. (1500, or that of a
	shared interface)

*mac* = _address_
	The MAC address of crag0, from which its GUID is derived. (the port's)

*address* = _address_/_bits_ [dev crag1]
	An address for the device's interface. *ip*(8) can add others. Repeatable.

*bond* = on | off
	Join all ports in an active-backup bond, which is one device. (off)

*roce-v1* = on | off
	Give every address a RoCE v1 GID too. (off)

*hairpin* = on | off
	Send packets between the device's own QPs through the port. The link must
	send them back, as net_ring0 or a switch port in hairpin mode does. It is for
	tests and measurements. (off)

*pause* = keep | off | rx | tx | on
	Whether the NIC obeys pause frames (rx), sends them (tx), or both (on). keep
	leaves the NIC's setting unchanged. (keep)

*pfc* = keep | off | _priorities_
	The priorities, from 0 to 7, that use priority flow control. (keep)

# USERS

*allow* = all | none | _group_
	Who may use the device besides the daemon's user. (none)

*socket* = _path_
	The daemon's control socket. If you set it, clients need CRAG_SOCKET. (under
	/run/crag)

*quota* = [_user_:]_name_=_limit_, ...
	Limits on one user's resources, as in qps=1000, alice:ring-memory=2G. The
	manual's page on security lists the names. Repeatable.

The keys *trust* and *strict-memory* are accepted, and have no effect.

# CONGESTION

*max-in-flight* = _size_
	The most unacknowledged data that one QP may have. (32M)

*selective-repeat* = on | off
	With a peer that also runs Crag, hold early packets, resend only lost ones,
	and size the window by the delay. (on)

*multipath* = on | off
	Let such a QP vary its UDP source port when its path is congested or
	broken. (on)

*read-depth* = _1 to 128_
	The READs and atomics in flight on a QP that the device advertises. Raise it
	only if every peer serves as many. A ConnectX serves 16. (16)

*early-resend* = on | off
	Resend a packet after a few round trips without progress, before the ACK
	timeout. Turn it off if a peer mishandles repeated requests. (on)

*dcqcn* = on | off
	Use DCQCN congestion control: send congestion notification packets (CNPs)
	for ECN marks, and slow down on receiving them. (on)

*dcqcn-min-rate* = _Mb/s_
	The lowest rate to which a QP is slowed. (10)

*dcqcn-step* = _Mb/s_
	The rate increase for each period without a CNP. (5)

*dcqcn-period* = _microseconds_
	The shortest time between changes of a QP's rate. (100)

*cnp-interval* = _microseconds_
	The shortest time between a QP's CNPs. (4)

*cnp-dscp* = _dscp_, *cnp-priority* = _0 to 7_
	The DSCP and the VLAN priority of CNPs. (48 and 6)

# QOS

*default-dscp* = _dscp_
	The DSCP for programs that set no traffic class. Give a number from 0 to 63,
	or a name such as AF31. (0)

*qos* = on | off
	Assign each rdma_cm connection to a service by its destination port. The
	service sets the connection's priority and share of the bandwidth. (off)

A section [service _name_] defines a service, or changes the built-in nvme-of or
iser. It takes these keys:

*ports* = _list_ | none
	The service's ports: up to eight numbers and ranges.

*port-space* = tcp | udp | any
	The rdma_cm port space of those ports. (any)

*sl* = _0 to 15_, *dscp* = _dscp_, *vlan-priority* = _0 to 7_
	The service level, DSCP and VLAN priority of the service's packets. (0,
	default-dscp, and sl modulo 8)

*weight* = _1 to 100_
	The service's share of a busy engine. All traffic outside the services
	together has weight 1. (1)

# RELOADING

*crag reload*, *systemctl reload cragd* and SIGHUP apply a changed file. A file
with a mistake changes nothing.

These keys need *crag restart*: *port*, *cores*, *hugepages*, *idle*,
*mtu*, *mac*, *bond*, *roce-v1*, *hairpin*, *pause*, *pfc* and *socket*. While *port* or
*bond* waits for that, so does *address*.

All others change in place. Clients stay connected even if *allow* no longer
admits them. A user above a lowered quota keeps everything, and can take no
more. Connections keep their service, DSCP and priority, and follow new weights
and rate settings. QPs on a deleted address fail.

# EXAMPLE

```
port = 0000:3b:00.0
cores = 2-3
hugepages = 512M
mtu = 4200
address = 192.0.2.10/24
allow = all
```

More samples are in PREFIX/share/doc/crag/examples.

# SEE ALSO

*cragd*(8), *crag*(1)
