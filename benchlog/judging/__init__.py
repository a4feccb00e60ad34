"""The one path from runs to verdicts.

1. `selecting` chooses the runs and their baseline, and makes a `Case` of each series.
2. `testing` asks `analysis` what the numbers say: against history, between two sides, or in pairs.
3. `rules` applies the team's rules.
4. `explaining` names the cause.

`pipeline.judge` runs the last three. `checking`, `comparing` and `pairing` only select in their own ways and call it.
"""
