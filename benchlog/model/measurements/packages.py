"""A dependency whose version differs between two sides."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PackageChange:
    """A package, a native library or Python, whose version is not the same on both sides. It is "" where absent."""

    name: str
    before: str
    after: str
