"""Writes new passwords: `python infra/make_env.py WORKSPACE [HOST]`.

The servers' go to infra/.env, and what a user needs to reach them goes to the workspace's team.env.
"""

import argparse
import os
import secrets
from pathlib import Path

SECRETS = (
    "POSTGRES_PASSWORD",
    "S3_SECRET_KEY",
    "MLFLOW_PASSWORD",
    "MLFLOW_SECRET_KEY",
    "PREFECT_PASSWORD",
    "SERVE_TOKEN",
)


def server_settings(workspace: Path, host: str) -> dict[str, str]:
    owner = workspace.stat()
    place = {"WORKSPACE": str(workspace), "WORKSPACE_OWNER": f"{owner.st_uid}:{owner.st_gid}", "PUBLIC_HOST": host}
    return place | {name: secrets.token_hex(24) for name in SECRETS}


def user_settings(servers: dict[str, str]) -> dict[str, str]:
    host = servers["PUBLIC_HOST"]
    return {
        "MLFLOW_TRACKING_URI": f"http://{host}:5000",
        "MLFLOW_TRACKING_USERNAME": "admin",
        "MLFLOW_TRACKING_PASSWORD": servers["MLFLOW_PASSWORD"],
        "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",
        "PREFECT_API_URL": f"http://{host}:4200/api",
        "PREFECT_API_AUTH_STRING": f"admin:{servers['PREFECT_PASSWORD']}",
        "TKCAST_OPTUNA_STORAGE": f"postgresql://tkcast@{host}:5432/optuna",
        "PGPASSWORD": servers["POSTGRES_PASSWORD"],
        "AWS_ENDPOINT_URL": f"http://{host}:8333",
        "AWS_ACCESS_KEY_ID": "tkcast",
        "AWS_SECRET_ACCESS_KEY": servers["S3_SECRET_KEY"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=lambda text: Path(text).resolve())
    parser.add_argument(
        "host", nargs="?", default="localhost", type=str.lower, help="the name by which users reach this machine"
    )
    given = parser.parse_args()
    if not (given.workspace / "params.yaml").is_file() or "'" in str(given.workspace):
        parser.error(f"{given.workspace} is not a workspace, or has an apostrophe in its path.")
    servers = server_settings(given.workspace, given.host)
    files = {Path(__file__).with_name(".env"): servers, given.workspace / "team.env": user_settings(servers)}
    for path in (path for path in files if path.exists()):
        parser.error(f"{path} exists, and the servers' volumes may need its passwords. Move it away first.")
    ignored = given.workspace / ".gitignore"
    if "/team.env" not in (lines := ignored.read_text(encoding="utf-8").splitlines() if ignored.exists() else []):
        ignored.write_text("\n".join([*lines, "/team.env", ""]), encoding="utf-8")
    os.umask(0o077)
    for path, settings in files.items():
        path.write_text("".join(f"{name}='{value}'\n" for name, value in settings.items()), encoding="utf-8")
        print(f"Wrote {path}.")


if __name__ == "__main__":
    main()
