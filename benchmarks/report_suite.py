"""The tables of the public suite."""

import numpy as np

from benchmarks.markdown import Results, shown, table
from benchmarks.suites import SUITE_TASKS, SUITE_VARIANTS

RATIOS = {"÷ Chronos-2": "/Chronos-2", "SQL ÷ Chronos-2": "SQL/Chronos-2", "÷ best trained": "/best trained"}


def suite(figure: Results) -> str:
    def cell(task: str, key: str) -> str:
        value = figure(f"default {task}", key)
        return f"**{value:.3f}**" if value > 1 else shown(value)

    rows = [
        [
            task,
            shown(figure(f"default {task}", "MASE")),
            *(cell(task, key) for key in RATIOS.values()),
            shown(figure(f"default {task}", "coverage"), ".0%"),
            *(shown(figure(f"{variant} {task}", "MASE")) for variant in list(SUITE_VARIANTS)[1:]),
            shown(figure(f"default {task}", "seconds"), ",.0f"),
        ]
        for task in SUITE_TASKS
    ]
    return table(["task", "MASE", *RATIOS, "80% band", *list(SUITE_VARIANTS)[1:], "CPU s"], rows)


def suite_means(figure: Results) -> str:
    def mean(variant: str, key: str) -> str:
        """Over the tasks that have that published figure."""
        tasks = [task for task in SUITE_TASKS if np.isfinite(figure(f"default {task}", key))]
        return shown(np.exp(np.mean([np.log(figure(f"{variant} {task}", key)) for task in tasks] or np.nan)))

    rows = [[variant, *(mean(variant, key) for key in RATIOS.values())] for variant in SUITE_VARIANTS]
    return table(["geometric mean", *RATIOS], rows)


PARTS = [suite_means, suite]
