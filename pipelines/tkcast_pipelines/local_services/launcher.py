"""`launcher MODULE ARGUMENT…` is `python -m MODULE ARGUMENT…` with fewer garbage collections, so it starts sooner."""

import runpy
import sys

from tkcast.processes import collect_less_often

if __name__ == "__main__":
    collect_less_often()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
