"""Works on an existing Grafana."""
