"""The one path from runs to verdicts: select, test, apply rules, explain."""
