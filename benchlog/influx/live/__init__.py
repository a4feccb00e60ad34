"""Sends runs to InfluxDB while they are under way, and follows them from another machine."""
