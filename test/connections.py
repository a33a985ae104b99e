# SPDX-License-Identifier: BSD-3-Clause
"""Runs rdma_cm programs between two hosts, each of which may be Crag's or the guest's Soft-RoCE."""

import re

from lab import Host, wait_for

PINGS = 20
# The server's command, the client's, and what the client prints on success. Only rping checks data.
PROGRAMS = {
    "rping": (f"rping -s -V -S 3000 -C {PINGS} -a {{}}",
              f"rping -c -v -V -S 3000 -C {PINGS} -a {{}}", f"ping data: rdma-ping-{PINGS - 1}:"),
    "ucmatose": ("ucmatose -c 3 -b {}", "ucmatose -c 3 -s {}", r"complete\n(.*\n)*return status 0"),
    "udaddy": ("udaddy -b {}", "udaddy -s {}", r"complete\n(.*\n)*return status 0"),
    "rdma_client": ("rdma_server -s {}", "rdma_client -s {}", "rdma_client: end 0"),
}


def listeners(host):
    if isinstance(host, Host):
        return sum(cm_id["state"] == "listening" for cm_id in host.status()["cm_ids"])
    return host.start("rdma resource show cm_id").wait().stdout.count("LISTEN")


def start_server(host, command, user=None):
    """Returns once it listens, as the host's only listener."""
    wait_for(lambda: not listeners(host), "earlier listeners to go")
    server = host.start(command, user)
    wait_for(lambda: server.returncode is not None or listeners(host), "a listener")
    assert server.returncode is None, str(server)
    return server


def run_pair(server, client, serve, call, user=None):
    """Returns the client's output, if both succeed."""
    serving = start_server(server, serve, user)
    try:
        calling = client.start(call, user).wait()
    except (ChildProcessError, TimeoutError) as error:
        error.add_note(f"The server: {serving}")
        raise
    serving.wait()
    return calling.stdout


def run_program(name, server, client, address, user=None, options=""):
    serve, call, success = PROGRAMS[name]
    output = run_pair(server, client, f"{serve.format(address)} {options}",
                      f"{call.format(address)} {options}", user)

    assert re.search(success, output), output


def echo_server(host, address, port=7000, options=""):
    server = host.start(f"cm-peer {options} listen {address} {port}")
    server.wait_for_output("listening")
    return server


def caller(host, address, port=7000, options=""):
    """With -w, returns once the connection has carried its message."""
    client = host.start(f"cm-peer {options} connect {address} {port}")
    if "-w" in options:
        client.wait_for_output("holding")
    return client


def last_lines(process, count=1):
    return process.stdout.splitlines()[-count:]
