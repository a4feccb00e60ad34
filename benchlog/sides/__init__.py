"""Makes a side: one commit as it really runs, with its checkout and the proof of which code it loaded."""
