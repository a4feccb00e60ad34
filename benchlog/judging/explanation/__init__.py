"""Says why a series moved."""
