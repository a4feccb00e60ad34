"""A package for each library that benchlog looks into. Each implements `record.probe.Probe`."""
