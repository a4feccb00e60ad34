"""The local store: one SQLite file that everything writes runs to and reads runs from."""
