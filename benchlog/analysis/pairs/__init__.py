"""Tests two sides by their pairs."""
