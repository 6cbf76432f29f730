import pytest
import sqlalchemy

from tests.infra.stack import Stack
from tests.pipelines.user import User
from tkcast_pipelines.cli.main import main


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """A real server, started as for the compose file. Its URL has the password in it."""
    user = User(tmp_path_factory.mktemp("postgres"))
    (user.root / ".dvc").mkdir(parents=True)
    (user.root / "params.yaml").touch()
    user.plain_env = user.env
    with Stack(user) as stack:
        stack.create_database()
        yield f"postgresql://tkcast:{stack.team['PGPASSWORD']}@127.0.0.1:{stack.ports[5432]}/postgres"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.infra)])
def url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/meters.db"
    with sqlalchemy.create_engine(url := request.getfixturevalue("postgres")).begin() as connection:
        connection.exec_driver_sql("drop schema public cascade; create schema public")
    return url


@pytest.fixture
def tkcast(tmp_path, monkeypatch, capsys, own_mlflow):
    """Type a command in this process, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    for name in ("TKCAST_SOURCE_PASSWORD", "TKCAST_SOURCE_TOKEN", "TKCAST_SUBMIT_PASSWORD"):
        monkeypatch.setenv(name, "")  # so that it is put back
        monkeypatch.delenv(name)

    def run(*arguments, status=0):
        found, printed = main(list(map(str, arguments))), "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run
