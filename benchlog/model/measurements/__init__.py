"""What is measured: runs, their metrics, kernel tables and profiles, and the series that they make."""
