"""Makes runs from journals."""
