"""The line that announces each stage of a run.

It is printed once and never redrawn. The stages are child processes that write to the same stderr, so a live display
would erase their lines.
"""

import sys

BAR_WIDTH = 36


def stage_heading(name: str, number: int, total: int) -> str:
    """Return a line such as `[3/9] decompose`. On a terminal it is bold, beside a bar of the stages that are done."""
    text = f"[{number}/{total}] {name}"
    if not sys.stderr.isatty():
        return text
    from rich.console import Console
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    console = Console(stderr=True)
    with console.capture() as captured:
        console.print(Text(f"{text:<18}", style="bold"), end="")
        console.print(ProgressBar(total, number - 1, BAR_WIDTH), end="")
    return captured.get().rstrip()
