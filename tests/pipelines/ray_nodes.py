"""A Ray cluster on loopback. Run as a script, this file is its process: it adds a node for each line that it reads."""

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil


class RayNodes(contextlib.ExitStack):
    def __enter__(self):
        # Short, since Ray's sockets lie within it.
        home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)))
        # Without this file the head asks the clouds' metadata addresses where it runs, even with usage stats off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.variables = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps every node on loopback
            "RAY_TMPDIR": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        variables, pipe = os.environ | self.variables | {"HOME": str(home)}, subprocess.PIPE
        self.process = self.enter_context(
            subprocess.Popen([sys.executable, "-P", __file__], env=variables, stdin=pipe, stdout=pipe, text=True)
        )
        self.callback(self.kill, psutil.Process(self.process.pid))
        return self

    def add(self, cores):
        """The process from which that node's workers descend."""
        print(cores, file=self.process.stdin, flush=True)
        self.variables["RAY_ADDRESS"], raylet = self.process.stdout.readline().split()
        return psutil.Process(int(raylet))

    @staticmethod
    def is_training(node):
        with contextlib.suppress(psutil.NoSuchProcess):
            return any("ray::trial" in " ".join(process.cmdline()) for process in node.children(recursive=True))

    @staticmethod
    def kill(node):
        for process in [node, *node.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for line in sys.stdin:
        node = cluster.add_node(num_cpus=int(line), num_gpus=0, object_store_memory=2**28, include_dashboard=False)
        print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
