"""InfluxDB, the team's shared history: line protocol, push and pull."""
