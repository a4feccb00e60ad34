"""Reads CSV files: those of spreadsheets, and those of benchmark tools."""
