"""Finds existing installations through the environment."""

import os
from pathlib import Path

VARIABLES = {
    "COREKEEP_BIN": "the corekeep executable",
    "FREE5GC_DIR": "the folder that holds free5GC's bin/amf",
    "MONGOD": "the mongod executable",
    "OAI_DIR": "the folder that holds OAI's bin/oai_amf",
    "OPEN5GS_DIR": "the folder that holds bin/open5gs-amfd",
    "UERANSIM_DIR": "the folder that holds nr-gnb, nr-ue and nr-cli",
}


class NotInstalledError(Exception):
    """Something that a run needs was not provided. Tests report it as a skip."""


def is_set(variable: str) -> bool:
    return bool(os.environ.get(variable))


def path(variable: str) -> Path:
    """Returns what `variable` names. A path that is set but wrong is an error, not a skip."""
    if not is_set(variable):
        raise NotInstalledError(f"{variable} is not set; point it at {VARIABLES[variable]}")
    found = Path(os.environ[variable]).absolute()
    if not found.exists():
        raise FileNotFoundError(f"{variable} names {found}, which does not exist")
    return found
