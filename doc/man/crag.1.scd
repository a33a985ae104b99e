crag(1)

# NAME

crag - run programs on Crag, check a host, and monitor the daemon

# SYNOPSIS

*crag* _command_ [_argument_]...

# DESCRIPTION

*crag* talks to the daemon that *up* has started, or else to the *cragd*(8) of its
network namespace. The default _device_ is
crag0, except that *top* and *stats --prometheus* show all devices. Only root
and the daemon's user see other users' clients. Each command accepts *--help*.

# COMMANDS

*up* [_interface_] [\-- _cragd option_...]
	Start a daemon of your own on a UDP socket, and return when its device works.
	This needs no privilege, hugepages or file. The default _interface_ is the
	only one with an address, or the default route's, or the loopback.

*down*
	End that daemon.

*reload* [*--timeout* _seconds_] [*--pid* _pid_]
	Apply the changed *crag.conf*(5) to all devices of the running daemon, and name
	the settings that have changed and those that need a restart. If the file has
	a mistake, nothing changes and the command fails. Only root and the daemon's
	user may do this. With *--pid*, that process is sent SIGHUP instead if it is
	not the daemon at the socket. The systemd unit uses this.

*restart* [*--force*] [*--timeout* _seconds_]
	Replace the daemon by the installed program, which reads the file again.
	Programs and peers notice only a pause. If the connections cannot be kept,
	the old daemon goes on, and the command says why and fails. With *--force*
	it restarts all the same, unless the file has a mistake. Only root and the
	daemon's user may do this.

*run* _program_ [_argument_]...
	Run an unmodified verbs or rdma_cm program with Crag's libraries.

*env*
	Print the environment that *run* sets, as shell commands for a job script.

*activate*
	Let every dynamically linked program of the host see Crag's devices, with no
	*run*. It changes /etc/ld.so.conf.d and /etc/ld.so.preload, and needs root.

*deactivate*
	Undo *activate*.

*check* [*--config* _file_] [*--root* _folder_] [_cragd option_]...
	Check whether the host can run the daemon with these settings, and print a
	command that fixes each problem. The checks cover hugepages, the IOMMU, the
	NIC's driver, NUMA, core isolation, memlock, io_uring, ARP, the MTU, and
	whether the NIC carries the default route. Nothing is changed. *--root*
	names a copy of another host's /sys and /proc.

*devices* [*--json*]
	List the devices.

*status* [*--json*] [*--timeout* _seconds_] [_device_]
	Show the port, GIDs, engines, clients and the latest failures. It succeeds only
	if the port is active.

*stats* [*--json* | *--prometheus*] [*--nonzero*] [_device_]
	Show the counters of the device and the NIC.

*qps* [*--json*] [*--pid* _pid_] [_device_]
	List every QP with its peer and its traffic.

*top* [*--delay* _seconds_] [*--count* _n_] [*--packets*] [*--batch*] [_device_]
	Show live rates by port, engine, client and QP, sorted by bits or by packets.
	The keys are q to quit, s to sort and p to pause.

*capture* [*--write* _file_] [*--count* _n_] [*--snap* _bytes_] [*--qp* _number_] [_device_]
	Record frames as pcapng, to a file or to a pipe such as *tshark -r -*.

*ping* [*--count* _n_] [*--timeout* _seconds_] [*--mtu* _bytes_] [*--device* _device_] [*-4* | *-6*] _host_
	Test whether RoCE reaches a host, and at which MTU. The host need not run
	Crag.

*selftest* [*--key* _key_] [*--port* _n_] [*--seconds* _seconds_] [*--timeout* _seconds_] [*--memory* heap|shared] [*--device* _device_] [_peer_]
	Run each operation of an RC QP at several sizes, check every byte, and print
	a report with the rates, the latencies and the counters. After a failure it
	names the likely cause. Without a _peer_, both ends are on one device.

*selftest --listen* [*--key* _key_] [*--port* _n_] [*--memory* heap|shared] [*--device* _device_] [_address_]
	Be the peer for one test. It prints the command for the other host, with a
	random key unless one is given, and refuses every request without that key.
	It needs no daemon if the host has another RoCE v2 device.

# EXIT STATUS

0 for success, 1 for a failure, and 2 for a mistake in the arguments. *run*
exits with the status of its program. If the program cannot start, *run* exits
as *env*(1) does.

# ENVIRONMENT

CRAG_SOCKET
	The daemon's socket, in place of the one for the network namespace.

CRAG_LOG
	What Crag's libraries print on standard error. With quiet they print
	nothing. With debug they print the reason for every failed call.

# FILES

/tmp/crag-_uid_
	The socket and the log of the daemon that *up* has started.

# SEE ALSO

*cragd*(8), *crag.conf*(5), *crag-perf*(1), *crag-lab*(8), *cragdv*(7)
