"""The tables on commands, serving, export and the cluster."""

from benchmarks.markdown import Results, shown, table
from benchmarks.suites import COMMAND_CASES, GLOO_BATCHES, RETAILERS
from tkcast.config.presets import PRESETS


def commands(figure: Results) -> str:
    cases = {case: figure.results[name] for case in COMMAND_CASES if (name := f"commands {case}") in figure.results}
    first, rows = next(iter(cases.values()), {"commands": {}, "loaded": {}}), []
    for name in first["commands"]:
        costs = ((own["commands"][name], own["T"]) for own in cases.values())
        rows.append([name, *(f"{cost['cpu'] / unit:.1f} ({cost['gib']:.1f})" for cost, unit in costs)])
    for name in first["loaded"]:
        rows.append([f"a forecast, loaded: {name}", *(f"{o['loaded'][name] / o['T']:.2f}" for o in cases.values())])
    return table(["T (GiB)", *cases], rows)


def years(figure: Results) -> str:
    names, rows = ("ingest", "forecast", "status"), []
    for job in ("five years", "3,000 batches"):
        if own := figure.results.get(job):
            changes = (f"{own['old'][name] / own['young'][name] - 1:+.0%}" for name in names)
            rows.append([job, *changes, own["files"], own["lost"]])
    return table(["after", *(f"`{name}`" for name in names), "files", "forecasts lost"], rows)


def catalogue(figure: Results) -> str:
    rows = []
    for series, own in figure.results.get("catalogue", {}).items():
        lead = int(series) * figure("catalogue chronos", "seconds_a_series") / own["seconds"]
        fit = f"{own['fit_seconds']:.0f} ({own['fit_gib']:.1f})"
        forecast, share = f"{own['seconds']:.1f} ({own['gib']:.2f})", own["preparing_seconds"] / own["seconds"]
        rows.append([f"{int(series):,}", fit, forecast, f"{share:.0%}", shown(lead, ".0f") + "×"])
    header = ["series", "brief fit, s (GiB)", "forecast, s (GiB)", "of it reading and windows", "faster than Chronos-2"]
    return table(header, rows)


def retailer(figure: Results) -> str:
    rows = []
    for name in RETAILERS:
        if own := figure.results.get(f"retailer {name}"):
            costs = (
                f"{own[command]['cpu']:.0f} ({own[command]['gib']:.1f})" for command in ("init", "run", "forecast")
            )
            rows.append([name, *costs, f"{own['rmsse']:.4f}", f"{own['wape']:.1%}"])
    if own := figure.results.get("retailer mlforecast"):
        costs = (f"{own['fit_seconds']:.0f} ({own['gib']:.1f})", f"{own['forecast_seconds']:.0f}")
        rows.append(["M5's size, mlforecast", "–", *costs, f"{own['rmsse']:.4f}", f"{own['wape']:.1%}"])
    return table(["CPU s (GiB)", "`init`", "`run`", "`forecast`", "RMSSE", "WAPE"], rows)


def spread(figure: Results) -> str:
    rows = []
    for name, own in figure.results.get("spread", {}).items():
        seconds = (f"{own[nodes]:.0f}" for nodes in ("none", "one", "two"))
        rows.append([f"`{name}`", *seconds, f"{own['one'] / own['two']:.2f}", "yes" if own["same"] else "no"])
    return table(["seconds", "without Ray", "one node", "two nodes", "ratio", "the same numbers"], rows)


def batched(figure: Results) -> str:
    found = figure.results.get("batched", {}).items()
    return table(
        ["networks", "in turn, ms", "batched, ms"],
        [[n, *(f"{1000 * s:.0f}" for s in own.values())] for n, own in found],
    )


def serving(figure: Results) -> str:
    servers, rows = figure.results.get("serving", {}), []
    for name, own in servers.items():
        speed = [f"{own['per_second']:.0f}", f"{own['per_second'] / servers['mlflow']['per_second']:.1f}×"]
        memory = " ".join(f"{megabytes:.0f}" for megabytes in own["megabytes"])
        rows.append([name, f"{own['requests']:,}", own["failures"], *speed, f"{own['p99_seconds']:.2f}", memory])
    return table(["server", "requests", "failed", "a second", "ratio", "99% within, s", "MiB"], rows)


def export(figure: Results) -> str:
    rows = []
    for preset in PRESETS:
        forms = figure.results.get(f"export {preset}", {})
        for name, own in forms.items():
            times = (f"{1000 * own[key]:.2f}" for key in ("seconds_alone", "seconds_in_batch"))
            loss = f"{own['error'] / forms['torch']['error'] - 1:+z.2%}" + (", refused" if own.get("refused") else "")
            label = f"`{preset}`" if name == "torch" else ""
            rows.append([label, name, f"{own['size'] / 1e6:.2f}", *times, "" if label else loss])
    return table(["preset", "form", "MB", "ms, alone", "ms, in a batch", "validation MAE"], rows)


def cluster(figure: Results) -> str:
    jobs = {"Ray: trials a minute": "ray"} | {f"gloo, batch {n}: steps a second": f"gloo {n}" for n in GLOO_BATCHES}
    rows = []
    for label, job in jobs.items():
        one, two = figure(job, "one"), figure(job, "two")
        rows.append([label, shown(one, ".1f"), shown(two, ".1f"), shown(two / one, ".2f")])
    return table(["", "one", "two", "ratio"], rows)


PARTS = [batched, commands, years, catalogue, retailer, serving, export, cluster, spread]
