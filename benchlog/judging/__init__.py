"""The one path from runs to verdicts.

1. `baselines/` finds the history, and `evidence/series_cases.py` makes a `Case` of each series.
2. `evidence/significance.py` asks `analysis` what the numbers say: against history, or between two sides.
3. `verdict.decide` weighs all that evidence, and applies the team's rules.
4. `explanation/` names the cause.

`pipeline.judge` runs the last two. `checks/` and `pairs/` gather the evidence in their own ways, and call it.
"""
