"""The environment in which tkcast's libraries and child processes run."""

import contextlib
import os
import sysconfig
from collections.abc import Iterator, Mapping

OPTUNA_VARIABLE, RAY_VARIABLE = "TKCAST_OPTUNA_STORAGE", "RAY_ADDRESS"
LOOPBACK = ("127.0.0.1", "localhost")
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "ITERATIVE_DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    # An S3 client without keys would ask the cloud's metadata address for some.
    "AWS_EC2_METADATA_DISABLED": "true",
}
NO_DIRECT_S3 = {
    # Or MLflow's server sends its clients on to S3, at an address that perhaps only it can reach.
    "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",
    "MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD": "false",
}
# MLflow's client would try a server that is down for minutes.
FAIL_FAST_VARIABLES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}


def set_defaults() -> None:
    set_unless_given(NO_TELEMETRY | NO_DIRECT_S3)
    _keep_loopback_direct()
    # Arrow's own allocator holds on to what a large table has freed, out of numpy's reach.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Ray would try a cluster that is down for twenty minutes.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    # A shared Prefect answers 500 while its database restarts. The workspace's own does on a full disk, which lasts.
    os.environ.setdefault("PREFECT_CLIENT_RETRY_EXTRA_CODES", "500" if os.environ.get("PREFECT_API_URL") else "503")


def _keep_loopback_direct() -> None:
    """Exempt this machine from any proxy, which would look for tkcast's servers on its own."""
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if has_proxy() and exempt.strip() != "*":
        hosts = dict.fromkeys(filter(None, [*map(str.strip, exempt.split(",")), *LOOPBACK]))
        os.environ.update(dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(hosts)))


def has_proxy() -> bool:
    return any(
        value and name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name, value in os.environ.items()
    )


def set_unless_given(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def path_with_tkcast() -> str:
    """Return a PATH on which a child finds this `tkcast`, even where its environment is not active."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@contextlib.contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
