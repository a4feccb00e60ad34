"""Stand-ins for the modules that benchlog replaces in tinygrad's `extra/` folder, and for asv's runner."""
