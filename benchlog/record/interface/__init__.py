"""What a measured program calls."""
