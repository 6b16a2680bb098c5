"""PgBouncer in transaction mode."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig.process import free_port, listens, running


@contextmanager
def pgbouncer(postgres_port: int, user: str, password: str) -> Iterator[int]:
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="penstock-pgbouncer-") as name:
        directory = Path(name)
        (directory / "users").write_text(f'"{user}" "{password}"\n')
        # The reset wipes the session after every transaction, so nothing can rely on one.
        (directory / "ini").write_text(f"""
[databases]
* = host=127.0.0.1 port={postgres_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {directory}/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_reset_query = DISCARD ALL
server_reset_query_always = 1
""")
        # PgBouncer refuses to run as root.
        account = "nobody" if os.geteuid() == 0 else None
        directory.chmod(0o755)
        command = ["pgbouncer", str(directory / "ini")]
        with running(command, directory / "log", lambda: listens(port), user=account):
            yield port
