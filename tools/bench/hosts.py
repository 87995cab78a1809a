"""Runs a command under `mpirun` on four hosts, which are network namespaces with a router between them.

Everything happens in new user, network and process namespaces. So it needs no privileges, no packet can leave, and no
process outlives this one. Each host has one interface, `eth0`, with large packets that keep the router cheap.
"""

import argparse
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

HOSTS = {f"host{number}": f"10.77.0.{number + 1}" for number in range(4)}
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
PACKET_BYTES = 65000
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
# Open MPI calls this in place of ssh, with a host and then a shell's command.
AGENT = """#!/bin/sh
host=$1
shift
exec nsenter --net --uts --target "$(cat "${0%/*}/$host")" sh -c "$*"
"""


def is_possible() -> bool:
    """Some systems and containers forbid user namespaces, or have no TUN device."""
    command = [*UNSHARE, "ip", "tuntap", "add", "mode", "tun"]
    return subprocess.run(command, env=os.environ | {"PATH": get_path()}, capture_output=True).returncode == 0


def get_path() -> str:
    return f"{os.environ['PATH']}:/usr/sbin:/sbin"


def create_host(name: str, folder: Path) -> int:
    """Returns the router's end of its link."""
    holder = subprocess.Popen(["unshare", "--net", "--uts", "sh", "-c", "echo; exec sleep inf"], stdout=subprocess.PIPE)
    assert holder.stdout
    holder.stdout.readline()
    (folder / name).write_text(str(holder.pid))
    link = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(link, TUNSETIFF, struct.pack("16sH22x", b"eth0", IFF_TUN | IFF_NO_PI))
    subprocess.run(["ip", "link", "set", "eth0", "netns", str(holder.pid)], check=True)
    steps = [f"hostname {name}", "ip link set lo up", f"ip address add {HOSTS[name]}/24 dev eth0"]
    steps.append(f"ip link set eth0 mtu {PACKET_BYTES} txqueuelen 10000 up")
    subprocess.run([folder / "agent", name, " && ".join(steps)], check=True)
    return link


def route(links: list[int], delay: float) -> None:
    """Passes each IPv4 packet to the host of its last address byte, after `delay` seconds."""
    waiting: deque[tuple[float, bytes]] = deque()
    while True:
        timeout = max(waiting[0][0] - time.monotonic(), 0) if waiting else None
        for link in select.select(links, [], [], timeout)[0]:
            # A link may be down.
            with contextlib.suppress(OSError):
                packet = os.read(link, PACKET_BYTES)
                if packet[0] >> 4 == 4 and 1 <= packet[19] <= len(links):
                    waiting.append((time.monotonic() + delay, packet))
        while waiting and waiting[0][0] <= time.monotonic():
            packet = waiting.popleft()[1]
            with contextlib.suppress(OSError):
                os.write(links[packet[19] - 1], packet)


def run_inside(command: list[str], delay: float, mpirun: str, folder: Path) -> int:
    os.environ["PATH"] = get_path()
    agent = folder / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o700)
    (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in HOSTS.items()))
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
    threading.Thread(target=route, args=([create_host(name, folder) for name in HOSTS], delay), daemon=True).start()

    # gRPC would send JAX's own traffic to a proxy.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "TMPDIR": str(folder)}
    environment |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp"}
    environment |= {"OMPI_MCA_plm_rsh_agent": str(agent), "PRTE_MCA_plm_ssh_agent": str(agent)}
    first = ["nsenter", "--net", "--uts", "--target", (folder / "host0").read_text()]
    launch = [mpirun, "--host", ",".join(HOSTS), "--bind-to", "none", "-n", str(len(HOSTS))]
    return subprocess.run([*first, *launch, *command], env=environment).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay-ms", type=float, default=0, help="of each packet, one way")
    parser.add_argument("--mpirun", default="mpirun")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if options.inside:
        return run_inside(options.command, options.delay_ms / 1e3, options.mpirun, options.inside)
    with tempfile.TemporaryDirectory() as folder:
        # The namespaces end when this process does, however it ends.
        command = ["setpriv", "--pdeathsig", "KILL", *UNSHARE, sys.executable, __file__, "--inside", folder]
        return subprocess.run([*command, *sys.argv[1:]]).returncode


if __name__ == "__main__":
    sys.exit(main())
