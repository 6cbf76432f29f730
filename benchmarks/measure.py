"""One measurement in a process of its own: `python -m benchmarks.measure MODULE ARGUMENTS_JSON RESULT_FILE`."""

import importlib
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    module, arguments, result = sys.argv[1:]
    figures = importlib.import_module(f"benchmarks.{module}").measure(**json.loads(arguments))
    scratch = Path(f"{result}.part")
    scratch.write_text(json.dumps(figures) + "\n")
    scratch.replace(result)
