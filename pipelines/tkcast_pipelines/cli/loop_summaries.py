"""What `status` and `replay` tell the user."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tkcast.adaptation.decision import Decision
from tkcast.report.blocks import share_text

if TYPE_CHECKING:
    from tkcast.replay import Played

MOST_TARGETS = 6


def describe_status(facts: dict[str, Any]) -> str:
    lines = {"champion": "none yet. Train one with `tkcast run`."}
    if facts["champion"]:
        live = [
            f"MAE of {name} {e['mae']:.5g}, over {e['values']:,} values, {e['coverage']:.0%} in the band"
            for name, e in facts["live_error"].items()
        ]
        drift = facts["drift"]
        usual = drift["error"] and not drift["found"]
        lines = {
            "champion": _describe_version(facts["champion"]),
            "shadow": facts["shadow"] and _describe_version(facts["shadow"]),
            "data": f"runs to {_when(facts['rows_until'])}",
            "live error": "; ".join(live[:MOST_TARGETS]) or "no logged forecast of the last four weeks has its actuals",
            "drift": drift["reason"]
            + (
                f" (the error is {drift['error']:.5g}, and {drift['expected_error']:.5g} was expected)" if usual else ""
            ),
        }
    text = [f"{label:<12}{value}" for label, value in lines.items() if value]
    if facts["decisions"]:
        text += ["", "Last decisions, by the time of the latest row"]
        text += [f"  {_when(d['rows_until']):<18}{Decision(**d).describe()}" for d in facts["decisions"]]
    if facts["set_aside"]:
        text += ["", "Set aside", *(f"  {batch['file']}: {batch['reason']}" for batch in facts["set_aside"])]
    return "\n".join(text)


def describe_replay(plays: Sequence["Played"]) -> str:
    targets = list(plays[0].errors.index[:MOST_TARGETS])
    headings = [*(f"MAE of {target}" for target in targets), "in the band", "CPU s", "updates"]
    lines = [f"{'policy':<10}" + "".join(f"  {heading:>10}" for heading in headings)]
    for played in plays:
        figures = [*(f"{played.errors[target]:.5g}" for target in targets), share_text(played.coverage, 1)]
        figures += [f"{played.cpu_seconds:.0f}", str(played.updates)]
        cells = (f"  {figure:>{max(len(heading), 10)}}" for figure, heading in zip(figures, headings, strict=True))
        lines.append(f"{played.policy:<10}" + "".join(cells))
    for played in (played for played in plays if played.decisions):
        counts = Counter(decision.action for decision in played.decisions)
        lines += ["", "The gate: " + ", ".join(f"{count} {action}" for action, count in counts.items()) + "."]
    return "\n".join(lines)


def _describe_version(lineage: dict[str, Any]) -> str:
    origin = f"adapted from version {lineage['parent']}" if lineage["parent"] else "trained"
    return f"version {lineage['version']} of {lineage['name']}, {origin} on rows to {_when(lineage['fitted_until'])}"


def _when(time: str) -> str:
    return time[:16].replace("T", " ")
