"""Reaches an InfluxDB server: its address, requests, retries and limits."""
