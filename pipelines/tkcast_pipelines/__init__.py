"""Operations: the workspace, its DVC stages, Prefect flows, MLflow, the forecast server and the command line."""

from tkcast_pipelines.credentials import move_logins_out_of_uris
from tkcast_pipelines.environment import set_defaults

# On import, since the libraries read their variables on theirs. Child processes inherit them.
set_defaults()
move_logins_out_of_uris()
