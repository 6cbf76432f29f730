"""`dashboard PORT` serves optuna-dashboard on loopback. Its own command would show the database's URL to `ps`."""

import os
import socketserver
import sys
from wsgiref.simple_server import WSGIServer, make_server

import optuna_dashboard

from tkcast.search.studies import open_database
from tkcast_pipelines.credentials import redact_output
from tkcast_pipelines.environment import OPTUNA_VARIABLE
from tkcast_pipelines.local_services.processes import HOST


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    """A browser holds idle connections open, on which a single thread would wait."""

    daemon_threads = True


if __name__ == "__main__":
    redact_output()
    app = optuna_dashboard.wsgi(open_database(os.environ[OPTUNA_VARIABLE]))
    make_server(HOST, int(sys.argv[1]), app, _Server).serve_forever()
