"""The tables on serving, export and the cluster."""

from benchmarks.markdown import Results, shown, table
from benchmarks.suites import GLOO_BATCHES
from tkcast.config.presets import PRESETS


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


PARTS = [serving, export, cluster]
