"""Readers of files with results, one module for each format."""
