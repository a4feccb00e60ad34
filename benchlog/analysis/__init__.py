"""Pure functions from numbers to verdicts. No I/O."""
