"""`benchlog.yaml` as typed values, and its schema."""
