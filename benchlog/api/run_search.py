"""The fields of the board's list of runs."""

from benchlog.store.run_search import FIELDS as FIELDS
from benchlog.store.run_search import NAME_COLUMNS as NAME_COLUMNS
