"""The compose file's services as plain processes on loopback: its own commands, variables and health checks."""

import contextlib
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tkcast_pipelines.local_services.processes import free_port

INFRA = Path(__file__).parents[2] / "infra"
PORTS = (4200, 5000, 5432, 8000, 8080, 8333, 8888, 9333)
GRPC_SHIFT = 10_000


def compose_config(folder, *options):
    command = ["docker-compose", "--file", folder / "compose.yaml", *options, "config", "--format", "json"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


class Stack(contextlib.ExitStack):
    def __init__(self, user):
        super().__init__()
        self.user, self.processes = user, {}
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tkcast-infra-")))
        self.folder.chmod(0o711)
        self.infra = Path(shutil.copytree(INFRA, self.folder / "infra", ignore=shutil.ignore_patterns(".env")))
        user.types(sys.executable, self.infra / "make_env.py", user.root)
        self.secrets = re.findall(r"'([0-9a-f]{48})'", (self.infra / ".env").read_text())
        self.ports = dict(zip(PORTS, self._free_ports(), strict=False))
        config = json.loads(self.here(compose_config(self.infra).stdout.replace("$$", "$")))
        self.services = config["services"]
        (self.folder / "databases.sql").write_text(config["configs"]["databases"]["content"])
        self.team = dict(re.findall(r"(\w+)='(.*)'", self.here((user.root / "team.env").read_text())))
        # PostgreSQL will not run as root.
        self.as_postgres = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}

    @staticmethod
    def _free_ports():
        """seaweedfs also listens 10,000 above each. Both stay below the ports that the system hands out."""
        return (p for p in range(12_000, 20_000) if all(free_port(q) == q for q in (p, p + GRPC_SHIFT)))

    def here(self, text):
        text = re.sub(rf"(?<![\w.-])({'|'.join(map(str, PORTS))})\b", lambda port: str(self.ports[int(port[0])]), text)
        text = re.sub(r"0\.0\.0\.0|(?<=[/@])(storage|mlflow|prefect|localhost)(?=:\d)", "127.0.0.1", text)
        text = text.replace('"PGHOST": "postgres"', '"PGHOST": "127.0.0.1"')
        text = re.sub(r'(?<=[ "])/infra/', f"{self.infra}/", text)
        return text.replace("-dir=/data", f"-dir={self.folder}").replace("/tmp/prefect-ui", str(self.folder / "ui"))

    def start(self, *names):
        for name in names:
            service = self.services[name]
            command = ["weed", *service["command"]] if name == "storage" else service["command"]
            self._start(name, command, cwd=service.get("working_dir", self.folder))
        for name in names:
            self._wait_until_healthy(name)

    def create_database(self):
        service, data = self.services["postgres"], self.folder / "postgres"
        data.mkdir()
        (password := self.folder / "password").write_text(service["environment"]["POSTGRES_PASSWORD"])
        if self.as_postgres:
            os.chown(data, pwd.getpwnam("nobody").pw_uid, -1)
        role = f"--username={service['environment']['POSTGRES_USER']}"
        command = [
            "initdb",
            role,
            f"--pwfile={password}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            data,
        ]
        subprocess.run(command, check=True, capture_output=True, **self.as_postgres)
        self.start_database()
        self.sql("postgres", f"--file={self.folder / 'databases.sql'}")

    def start_database(self):
        options = ["-D", self.folder / "postgres", "-h", "127.0.0.1", "-p", str(self.ports[5432]), "-k", ""]
        self._start("postgres", ["postgres", *options], **self.as_postgres)
        self._wait_until_healthy("postgres")

    def sql(self, database, option):
        command, variables = ["psql", "--no-psqlrc", "-At", option, database], self.variables("prefect")
        return subprocess.run(command, env=variables, check=True, capture_output=True, text=True).stdout.splitlines()

    def stop(self, name):
        """PostgreSQL is stopped as by a crash, with no checkpoint."""
        if (process := self.processes[name]).poll() is None:
            process.send_signal(signal.SIGQUIT if name == "postgres" else signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def output(self, name):
        return (self.folder / f"{name}.log").read_text()

    def variables(self, name):
        return self.user.plain_env | self.services[name]["environment"]

    def _start(self, name, command, **options):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, env=self.variables(name), stdout=log, stderr=log, start_new_session=True, **options
            )
        self.callback(self.stop, name)

    def _wait_until_healthy(self, name):
        kind, *check = self.services[name]["healthcheck"]["test"]
        check, deadline = ["sh", "-c", *check] if kind == "CMD-SHELL" else check, time.monotonic() + 180
        while subprocess.run(check, env=self.variables(name), capture_output=True).returncode:
            assert self.processes[name].poll() is None, self.output(name)
            assert time.monotonic() < deadline, self.output(name)
            time.sleep(0.5)
