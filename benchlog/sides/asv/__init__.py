"""Gives a side of an asv suite its environment and its build."""
