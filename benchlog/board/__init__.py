"""The board: the same pages served from the local store, or written as a static site."""
