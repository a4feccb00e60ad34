"""All that runs inside a measured program. Standard library only.

A program calls `events.py` and `values.py`. `recorder.py` routes each sample into the `journal/`, in a run that
`run_identity.py` describes. `device_waits.py` waits for a device, through the methods of `probe.py`, which `probes/`
implements.

`import benchlog` has 20 ms, so modules that load with it leave out `typing`, `dataclasses`, `json` and `re`.
The rest load when the first block is recorded, before its clock starts.
"""

__version__ = "0.1.0"
