cragd(8)

# NAME

cragd - turn NICs into RoCE v2 devices

# SYNOPSIS

*cragd* [_options_]++
*cragd* [_EAL options_] \-- [_options_]

# DESCRIPTION

*cragd* uses the ports that it is given, and no others. Each becomes an RDMA
device, crag0, crag1, ... A port is an interface that it shares with the kernel,
or a DPDK port, which gets a kernel interface of the device's name. Configure
the interface with *ip*(8), and the device follows. Programs reach
the device through *crag run*.

*cragd* runs in the foreground, logs to standard error, and exits on SIGINT or
SIGTERM. On SIGHUP it reads its file again, as for *crag reload*, and logs the
result. Options still override the file then. After *crag restart* its first
process stays as *cragd --stand-in*, which passes these signals on to the daemon
and ends with it. Under *systemd*(1) it reports when it is ready. Except on a
UDP socket, it needs root, or CAP_NET_ADMIN and access to its ports.

# OPTIONS

*--config* _file_
	Read this file in place of /etc/crag/crag.conf.

*--check-config*
	Check the settings, print them in the file's format, and exit. This needs no
	privilege.

*--*_key_ _value_
	Override a key of *crag.conf*(5). The options for *port* and *address*
	replace the file's whole list. An on/off option without a value means on.
	DPDK also has an option *--allow*. It is DPDK's if it comes before *\--*, or
	if it names a PCI address and comes before any of Crag's options.
	*--log-level* is DPDK's unless it follows *\--* or another of Crag's options.

*--help*, *--version*

DPDK's EAL options for ports (*-a*, *--vdev*), cores (*-l*, *--lcores*) and
memory (*-m*, *--no-huge*) replace the keys *port*, *cores* and *hugepages*.

# EXIT STATUS

0 after a signal, 2 for a mistake in the settings, and otherwise 1.

# FILES

/etc/crag/crag.conf
	The settings. cragd.service starts only if it exists.

/run/crag
	The sockets, each named after its network namespace.

# SEE ALSO

*crag*(1), *crag.conf*(5), *crag-lab*(8)
