"""All that runs inside a measured program. Standard library only.

`import benchlog` has 20 ms, so modules that load with it leave out `typing`, `dataclasses`, `json` and `re`.
The rest load when the first block is recorded, before its clock starts.
"""

__version__ = "0.1.0"
