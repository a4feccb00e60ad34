"""The one path from runs to verdicts.

1. `selecting` chooses the runs and their baseline, and makes a `Case` of each series.
2. `testing` asks `analysis` what the numbers say: against history, between two sides, or in pairs.
3. `verdict.decide` weighs all that evidence, and applies the team's rules.
4. `explaining` names the cause.

`pipeline.judge` runs the last two. `checking`, `comparing` and `pairing` select and test in their own ways,
and call it.
"""
