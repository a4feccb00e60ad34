"""A module or package for each thing that benchlog looks into. `registry.py` lists those of libraries."""
