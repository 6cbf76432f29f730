"""Runs a tkcast command, and sends SIGKILL to it at its Nth change to anything stored: `dying.py N COMMAND…`.

With N = 0 it runs to the end, and prints each change. With N.F it goes on after that change for the share F of
LONGEST_DELAY, so that it may die within a write.
"""

import atexit
import os
import signal
import sys
import threading

from sqlalchemy import Engine, event

from tkcast_pipelines.cli.main import main

LONGEST_DELAY = 0.05
(FATAL, DELAY), ROOT = divmod(float(sys.argv[1]), 1), os.getcwd()  # noqa: PTH109
changes = []


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def reached(change):
    changes.append(change)
    if len(changes) == FATAL or not FATAL:
        os.write(2, f"CHANGE {len(changes)} {change}\n".encode())
    if len(changes) == FATAL and DELAY:
        atexit.register(die)
        threading.Timer(LONGEST_DELAY * DELAY, die).start()
    return len(changes) == FATAL and not DELAY


def audit(name, arguments):
    if name == "sqlite3.connect" and str(arguments[0]).endswith("forecasts.db") and reached("connect forecasts.db"):
        die()
    if (name == "open" and arguments[2] & os.O_TRUNC) or name in ("os.rename", "os.remove", "os.link"):
        path = str(arguments[0]).removeprefix(ROOT + "/")
        # Copying the library's source into a model, or clearing a scratch folder, is a hundred changes of one kind.
        in_scratch = name == "os.remove" and arguments[1] != -1
        stored = not (path.startswith("/") or "/code/" in path or path.isdigit() or in_scratch)
        if stored and reached(f"{name} {path}"):
            if name == "open":  # the worst moment is just after: the file is there, and empty
                os.close(os.open(arguments[0], os.O_CREAT | os.O_WRONLY))
                os.truncate(arguments[0], 0)
            die()


@event.listens_for(Engine, "before_cursor_execute")
def before_statement(connection, cursor, statement, *rest):
    words = statement.split()
    if words[0] in ("INSERT", "UPDATE", "DELETE") and "alembic" not in statement and reached(" ".join(words[:3])):
        die()


sys.addaudithook(audit)
sys.exit(main(sys.argv[2:]))
