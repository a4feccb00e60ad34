"""A module for each dashboard, and the alert rules."""
