"""Says what a benchmark runs, runs its commands, and keeps what they measured and printed."""
