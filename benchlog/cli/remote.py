"""Reaches InfluxDB for a command."""

import os

from benchlog.influx import settings
from benchlog.influx.patience import Patience
from benchlog.influx.server import Server
from benchlog.record.courier import DEFAULT_DEADLINE, deadline_seconds


def patience() -> Patience:
    """A command goes on for as long as the server answers. A deadline of 0 puts off only the push at exit."""
    return Patience(deadline_seconds(os.environ) or DEFAULT_DEADLINE, renews=True)


def connect() -> Server:
    return Server(settings.required(os.environ), patience())
