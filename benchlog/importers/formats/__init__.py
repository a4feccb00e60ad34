"""A module for each tool whose results can be imported. `importers/registry.py` lists them."""
