"""What a run's page needs beyond its summaries: how that lies in InfluxDB, and how it is fetched."""
