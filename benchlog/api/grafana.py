"""What the dashboards need to know of InfluxDB: the names of the measurements, and how to reach the server."""

from benchlog.influx.names import CURVES, KERNELS, SUMMARY, TELEMETRY
from benchlog.influx.settings import Settings
from benchlog.influx.settings import required as influx_settings

__all__ = ["CURVES", "KERNELS", "SUMMARY", "TELEMETRY", "Settings", "influx_settings"]
