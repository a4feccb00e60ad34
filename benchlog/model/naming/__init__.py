"""The names that recording, importing and judging must agree on."""
