"""What the readers of all formats share: the input, single values, and how to make a run."""
