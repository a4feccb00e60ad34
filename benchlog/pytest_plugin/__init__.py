"""`pytest --benchlog`: runs suites that were written for pytest-benchmark or pytest-codspeed, and records each test."""
