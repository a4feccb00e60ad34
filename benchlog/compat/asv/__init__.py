"""Runs an asv suite inside a side. `stages/asv_project.py` has the command, and asv-runner the conventions."""
