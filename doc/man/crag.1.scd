crag(1)

# NAME

crag - run programs on Crag, check a host, and look inside the daemon

# SYNOPSIS

*crag* _command_ [_argument_]...

# DESCRIPTION

*crag* talks to the *cragd*(8) of its network namespace. A _device_ is crag0 unless
it is named, but *top* and *stats --prometheus* show all. Users other than root
and the daemon's see only their own clients. Each command takes *--help*.

# COMMANDS

*run* _program_ [_argument_]...
	Run an unmodified verbs or rdma_cm program with Crag's libraries.

*env*
	Print the settings of *run* as shell commands, for a job script.

*check* [*--config* _file_] [*--root* _folder_] [_cragd option_]...
	Tell what the host lacks for those settings: hugepages, IOMMU, the NIC's
	binding, NUMA, core isolation, memlock, io_uring, ARP and MTU. Each finding
	has the command that cures it. It warns if the NIC carries the default route, and
	changes nothing. *--root* names a copy of /sys and /proc.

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
	Tell whether RoCE reaches a host, and at which MTU. The host need not run Crag.

# EXIT STATUS

0 for success, 1 for a failure, and 2 for a mistake in the arguments. *run* has
its program's, or those of *env*(1) if that cannot start.

# ENVIRONMENT

CRAG_SOCKET
	The daemon's socket, in place of the one for the network namespace.

CRAG_LOG
	For programs on Crag: quiet, or debug for every refusal and its reason.

# SEE ALSO

*cragd*(8), *crag.conf*(5), *crag-perf*(1), *crag-lab*(8), *cragdv*(7)
