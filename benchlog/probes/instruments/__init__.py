"""What may watch a few blocks: the choice among the profilers, and kernel tables for a plain block."""
