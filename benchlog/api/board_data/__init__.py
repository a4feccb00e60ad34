"""What the board reads: a view of the store that follows its journals and InfluxDB."""
