"""How runs lie in InfluxDB, as line protocol."""
