"""Waiting for real processes, and finding those that a test started."""

import time

import psutil


def wait_for(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return found


def left_in(project):
    """The commands of the live processes that work in the project's folder."""
    found = (each.info for each in psutil.process_iter(["cwd", "cmdline"]))
    return [each["cmdline"] for each in found if each["cwd"] == str(project.folder)]
