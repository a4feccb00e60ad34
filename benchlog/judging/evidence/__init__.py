"""Makes a case of each series, and asks `analysis` what its numbers say."""
