"""Grafana: dashboards and alerts as code, the Compose stack, and installing them on a server."""
