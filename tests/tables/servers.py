"""A PostgreSQL and an S3 server of the tests' own, on loopback, with made-up credentials."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "hunter2 @x/y%z"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def postgres():
    """Gives a superuser's URL, and a folder that the server may write in."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs, port, user = Path(found).resolve().parent, free_port(), "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as name:  # PostgreSQL refuses to run as root, and pytest's folders are private
        (secret := (folder := Path(name)) / "password").write_text(PASSWORD)
        for path in (folder, secret) if user else ():
            shutil.chown(path, user)

        def call(program, *arguments):
            command = [programs / program, "-D", folder / "data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL, timeout=120)

        call("initdb", "-U", "analyst", "-A", "scram-sha-256", "--pwfile", secret, "-E", "UTF8", "--no-locale", "-N")
        call("pg_ctl", "start", "-l", folder / "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql://analyst:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres", folder
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@contextlib.contextmanager
def s3():
    """Gives a client. The environment names the server and its keys, so no client looks for either elsewhere."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up-too",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        server.start()
        try:
            yield boto3.Session().client("s3", endpoint_url=settings["AWS_ENDPOINT_URL"])
        finally:
            server.stop()
