"""A throwaway Postgres server that listens on a socket in its own folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.service import eventually


def find_programs():
    """Debian keeps them off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).resolve().parent


class Postgres:
    def __init__(self, programs):
        self.programs = programs
        self.folder = Path(tempfile.mkdtemp(prefix="likelens-pg-"))
        self.user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses= -c fsync=off -c max_connections=200"
        self.run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self, template=None):
        name, source = (
            f"test_{secrets.token_hex(6)}",
            conninfo_to_dict(template or "dbname=template1")["dbname"],
        )
        with psycopg.connect(host=str(self.folder), user="test", dbname="postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {source}")
        return f"postgresql://test@/{name}?host={self.folder}"

    def dumped(self, url):
        """Copy a database through `pg_dump`."""
        dump, copy = subprocess.check_output([self.programs / "pg_dump", url]), self.new_database()
        subprocess.run([self.programs / "psql", "-q", copy], input=dump, check=True, capture_output=True)
        return copy

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


@contextmanager
def pgbouncer(server):
    """Run pgbouncer at its defaults in front of a server, and yield the URL of a new database through it."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("pgbouncer is not installed; on Debian: apt-get install pgbouncer")
    folder, url = server.folder, server.new_database()
    (folder / "users").write_text('"test" ""')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder}\n[pgbouncer]\nlisten_addr =\nlisten_port = 6432\n"
        f"unix_socket_dir = {folder}\nauth_type = trust\nauth_file = {folder}/users\n"
    )
    with subprocess.Popen([program, "-q", "pgbouncer.ini"], user=server.user, cwd=folder) as process:
        try:
            eventually((folder / ".s.PGSQL.6432").exists)
            yield f"{url}&port=6432"
        finally:
            process.terminate()


def place_in(folder, server=None):
    """The settings of an empty installation, on Postgres if a server is given."""
    return {
        "data_dir": folder / f"data-{secrets.token_hex(4)}",
        "database_url": server and server.new_database(),
    }


@contextmanager
def scratch_places(database):
    """For the long tests' commands: a folder, and a function like `place_in`."""
    with tempfile.TemporaryDirectory(prefix="likelens-") as name, ExitStack() as ending:
        if server := {"sqlite": lambda: None, "postgres": lambda: Postgres(find_programs())}[database]():
            ending.callback(server.remove)
        yield Path(name), partial(place_in, Path(name), server)
