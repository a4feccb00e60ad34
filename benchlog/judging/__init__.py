"""The one path from runs to verdicts. `commit_check.examine` takes a commit through it.

1. `lineage.py` finds the history, and `series_cases.py` makes a `Case` of each series.
2. `significance.py` asks `analysis` what the numbers say against that history, and `pair_evidence.py` what pairs say.
3. `verdict.decide` weighs that evidence, applies the team's rules, and says whether the series passes.
4. `explainer.py` names the cause of a regression.

`verdict.judge` runs the last two. `comparison.py` and `paired_series.py` gather evidence for it in their own ways.
"""
