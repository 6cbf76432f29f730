"""The tables of demand planning, and of training on a GPU."""

from benchmarks.gpu import DEVICES, SIZES
from benchmarks.markdown import Results, shown, table
from benchmarks.suites import DEMAND

ROWS = {
    "bias of the summed `mean`": ("bias", "+.1%"),
    "lead-time demand at or below its 95% quantile": ("lead coverage", ".1%"),
    "the same for the textbook's stock": ("textbook coverage", ".1%"),
    "pinball loss there, ÷ the textbook's": ("pinball ratio", ".2f"),
    "the grand total's 80% band holds": ("all coverage", ".0%"),
    "the groups' totals' bands hold": ("group coverage", ".0%"),
    "WAPE of the grand total": ("all wape", ".1%"),
    "the same, of its `q0.5`": ("all median", ".1%"),
    "the same, fitted on that total alone": ("all alone", ".1%"),
    "WAPE of the groups' totals": ("group wape", ".1%"),
    "the same, of their `q0.5`": ("group median", ".1%"),
    "the same, fitted on those totals alone": ("group alone", ".1%"),
    "WAPE of stores without history": ("new wape", ".1%"),
    "the same, by their store type's mean": ("type wape", ".1%"),
}


def demand(figure: Results) -> str:
    rows = [
        [name, *(shown(figure(f"demand {task}", key), style) for task in DEMAND)] for name, (key, style) in ROWS.items()
    ]
    return table(["", *DEMAND], rows)


def gpu(figure: Results) -> str:
    def cell(name: str) -> str:
        return f"{shown(figure('gpu', f'{name} seconds'), '.1f')} ({shown(figure('gpu', f'{name} mae'), '.1f')})"

    return table(
        ["seconds (test MAE)", *DEVICES], [[size, *(cell(f"{size} {own}") for own in DEVICES)] for size in SIZES]
    )


PARTS = [demand, gpu]
