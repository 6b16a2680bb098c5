"""What `sam local` needs from Docker: a route to this machine's servers, and perhaps an image."""

import io
import re
import shutil
import socket
import ssl
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rig.emulator import bootstrap
from rig.servers import unique_name


def docker(*arguments: str, stdin: bytes = b"") -> str:
    return subprocess.check_output(["docker", *arguments], input=stdin).decode().strip()


@dataclass
class Network:
    name: str
    #: Where a server on this machine listens for the containers, and what they call it.
    listen: str
    host: str


@contextmanager
def private_network() -> Iterator[Network]:
    name = unique_name()
    docker("network", "create", name)
    try:
        gateway = docker("network", "inspect", "-f", "{{(index .IPAM.Config 0).Gateway}}", name)
        try:
            socket.create_server((gateway, 0)).close()
            network = Network(name, gateway, gateway)
        except OSError:
            # Docker Desktop keeps its networks in a virtual machine, and forwards this name.
            network = Network(name, "127.0.0.1", "host.docker.internal")
        yield network
    finally:
        for container in docker("ps", "-aq", "--filter", f"network={name}").split():
            docker("rm", "--force", container)
        docker("network", "rm", name)


def own_image() -> str:
    """Builds a minimal base image from this machine's own files. The machine must be Linux."""
    name = "penstock-lambda-base:1"
    if docker("images", "--quiet", name):
        return name
    files = {f"bin/{it}": shutil.which(it) or it for it in ("sh", "mv", "chmod")}
    libraries = subprocess.check_output(["ldd", *files.values(), bootstrap("api")], text=True)
    files |= {path[1:]: path for path in re.findall(r"(/\S+) \(0x", libraries)}
    files["etc/ssl/certs/ca-certificates.crt"] = ssl.get_default_verify_paths().cafile
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for inside, outside in files.items():
            tar.add(outside, inside)
        tar.add("/tmp", recursive=False)
    docker("import", "-", name, stdin=archive.getvalue())
    return name
