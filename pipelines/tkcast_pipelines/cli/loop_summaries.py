"""What `status` and `replay` tell the user."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from tkcast.data.quality.faults import describe_faults
from tkcast.data.time_grid.grid import age_of, step_label
from tkcast.report.blocks import share_text
from tkcast.upkeep.decision import Decision
from tkcast_pipelines.cli.tables import format_table

if TYPE_CHECKING:
    from tkcast.upkeep.replay import PolicyRun

MOST_TARGETS = 6  # more would not fit on a line


def describe_status(facts: dict[str, Any]) -> str:
    numbered = facts.get("numbered", False)

    def when(time: str) -> str:
        return step_label(pd.Timestamp(time)) if numbered else time[:16].replace("T", " ")

    lines = {"champion": "none yet. Train one with `tkcast run`."}
    if facts["champion"]:
        errors = [
            f"MAE of {name} {e['mae']:.5g}, over {e['values']:,} values, {e['coverage']:.0%} in the band"
            for name, e in facts["live_error"].items()
        ]
        drift, end = facts["drift"], pd.Timestamp(facts["rows_until"])
        usual = drift["error"] and not drift["found"]
        lines = {
            "champion": _describe_version(facts["champion"], when),
            "shadow": facts["shadow"] and _describe_version(facts["shadow"], when),
            "data": f"runs to {when(facts['rows_until'])}"
            + f", {age_of(end)}" * (not numbered and end < pd.Timestamp.now(end.tz)),
            "untrusted": facts["untrusted"] and describe_faults(pd.DataFrame(facts["untrusted"])),
            "live error": "; ".join(errors[:MOST_TARGETS])
            or "no logged forecast of the last four weeks has its actuals",
            "drift": drift["reason"]
            + (
                f" (the error is {drift['error']:.5g}, and {drift['expected_error']:.5g} was expected)" if usual else ""
            ),
        }
    text = [format_table((label, value) for label, value in lines.items() if value)]
    if facts["decisions"]:
        decisions = [(when(d["rows_until"]), Decision(**d).describe()) for d in facts["decisions"]]
        text += ["", "Last decisions, by the time of the latest row", format_table(decisions, indent=2)]
    if facts["set_aside"]:
        text += ["", "Set aside", *(f"  {batch['file']}: {batch['reason']}" for batch in facts["set_aside"])]
    return "\n".join(text)


def describe_replay(plays: Sequence["PolicyRun"]) -> str:
    targets = list(plays[0].errors.index[:MOST_TARGETS])
    header = ["policy", *(f"MAE of {target}" for target in targets), "in the band", "CPU s", "updates"]
    rows = []
    for played in plays:
        figures = [*(f"{played.errors[target]:.5g}" for target in targets), share_text(played.coverage, 1)]
        rows.append([played.policy, *figures, f"{played.cpu_seconds:.0f}", str(played.updates)])
    lines = [format_table(rows, header=header, right=range(1, len(header)))]
    for played in (played for played in plays if played.decisions):
        counts = Counter(decision.action for decision in played.decisions)
        lines += ["", "The gate: " + ", ".join(f"{count} {action}" for action, count in counts.items()) + "."]
    return "\n".join(lines)


def _describe_version(lineage: dict[str, Any], when: Callable[[str], str]) -> str:
    origin = f"adapted from version {lineage['parent']}" if lineage["parent"] else "trained"
    return f"version {lineage['version']} of {lineage['name']}, {origin} on rows to {when(lineage['fitted_until'])}"
