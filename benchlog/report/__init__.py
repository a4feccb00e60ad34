"""Puts runs and verdicts into words for people and programs. It computes none of its own."""
