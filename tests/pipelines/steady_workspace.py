"""A workspace on steady load, and the drifted rows that come after it."""

from tests.pipelines.user import User
from tests.support import TINY, drifting_load

FIRST_DAYS = 70
ROWS = drifting_load(FIRST_DAYS + 20, changed_from=FIRST_DAYS)


def make_workspace(folder, without=(), **variables):
    user = User(folder)
    user.env |= variables
    ROWS[: 24 * FIRST_DAYS].to_csv(folder / "load.csv", index=False)
    ROWS[24 * FIRST_DAYS :].to_csv(folder / "new.csv", index=False)
    values = TINY | {"window.horizon": 24, "train.steps": 100}
    settings = [f"--set={key}={value}" for key, value in values.items() if key not in without]
    columns = ["--target", "y", "--timezone", "Asia/Tokyo"]
    user.types("tkcast", "init", user.root.name, "--data", "load.csv", *columns, *settings, cwd=folder)
    return user
