"""What the dashboards need to know of InfluxDB: the names of the measurements, and how to reach the server."""

from benchlog.influx.line_names import CURVES, KERNELS, SUMMARY, TELEMETRY, VERDICTS
from benchlog.influx.server_settings import Settings
from benchlog.influx.server_settings import required as influx_settings

__all__ = ["CURVES", "KERNELS", "SUMMARY", "TELEMETRY", "VERDICTS", "Settings", "influx_settings"]
