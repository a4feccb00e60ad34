"""Runs an asv suite inside a side. `suite/plan/asv_project.py` has the command, and asv-runner the conventions."""
