"""A forecaster as an MLflow model, and back."""

import tempfile
import warnings
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from tkcast.config.params import AdaptParams
from tkcast.errors import InputError, errors_naming
from tkcast.forecaster import Forecaster
from tkcast.forecasting.labels import column_for
from tkcast.forecasting.tables import quantile_name
from tkcast.models.fitted import FittedModel
from tkcast_pipelines.workspace.code_hash import PACKAGES, library_version
from tkcast_pipelines.workspace.own_contenders import own_code

SAVED_MODEL = "artifacts/model"
PREDICTING_NEEDS = [
    *("babel", "charset-normalizer", "holidays", "joblib", "lightgbm", "mlflow", "numpy", "pandas"),
    *("pyarrow", "pydantic", "ruamel.yaml", "safetensors", "scipy", "torch"),
]
OUTPUTS = {
    "series": "string",
    "target": "string",
    "origin": "string",
    "time": "string",
    "step": "long",
    "forecast": "double",
}
# Each with its type and its default, which stands for none.
PARAMS = {
    "horizon": ("long", 0),
    "by": ("string", ""),
    "cumulative": ("boolean", False),
    "samples": ("long", 0),
    "quantiles": ("string", ""),
}


def log_model(folder: Path, model: FittedModel, adapt: AdaptParams) -> str:
    """Log to the active run, with the library's source so that it loads anywhere. Return its URI."""
    needs = [*PREDICTING_NEEDS, *["chronos-forecasting"] * bool(model.params.ensemble.pretrained)]
    with warnings.catch_warnings():
        # An example would put the user's rows into the model.
        warnings.filterwarnings("ignore", ".*input example was not provided")
        logged = mlflow.pyfunc.log_model(
            name="forecaster",
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(folder)},
            model_config=adapt.model_dump(include={"correct", "day"}),
            code_paths=[str(path) for path in (PACKAGES["tkcast"], *own_code(model.params))],
            signature=signature(model),
            pip_requirements=[f"{name}=={library_version(name)}" for name in needs],
        )
    return str(logged.model_uri)


def signature(model: FittedModel) -> ModelSignature:
    """Build the model's MLflow signature.

    Inputs are named but not typed: MLflow would refuse whole numbers for a double, or zones in a time.
    """
    columns, dropped = model.preparation.columns, model.preparation.encoding.dropped
    # MLflow drops any column that is not named. Counted rows need no target, and static columns are remembered.
    optional = [*filter(None, [columns.issued]), *(columns.target if columns.aggregate == "count" else [])]
    optional += [*filter(None, [columns.stockout]), *columns.static]
    names = [name for name in dict.fromkeys([*columns.names, *optional]) if name not in dropped]
    kinds = {name: own.dtype.lower() for name, own in model.preparation.spellings.items()}
    ids = {
        column_for(name): "long" if "int" in kinds.get(name, "") else "string"
        for name in columns.ids
        if columns.ids != ["series"]
    }
    quantiles = {quantile_name(level): "double" for level in model.params.intervals.quantiles}
    outputs = {"series": "string"} | ids | OUTPUTS | quantiles | {"mean": "double"}
    return ModelSignature(
        inputs=Schema([ColSpec(AnyType(), name, required=name not in optional) for name in names]),
        outputs=Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
        params=ParamSchema([ParamSpec(name, *own) for name, own in PARAMS.items()]),
    )


def load_forecaster(uri: str) -> Forecaster:
    """Load a registered model with the installed code, without running the code that is stored with it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = download_model(uri, Path(scratch))
        with errors_naming(uri, folder):
            return Forecaster.load(folder)


def download_model(uri: str, scratch: Path) -> Path:
    """Download the saved forecaster alone, without the source that is logged beside it."""
    repository = get_artifact_repository(uri)
    try:
        return Path(repository.download_artifacts(SAVED_MODEL, str(scratch)))
    except (MlflowException, OSError):
        if SAVED_MODEL in (found.path for found in repository.list_artifacts("artifacts")):
            raise
    raise InputError(
        f"{uri} holds no tkcast forecaster: another program registered it, or its files are not on this machine. "
        "Use another version, or give this workspace another `name`."
    )
