"""Says what a suite runs."""
