"""The names of what the callbacks record beside `step_wall`, and of what a run keeps of each rank."""

PREFIX = "trainer_"
EVALUATION, CHECKPOINT = "trainer_eval", "trainer_checkpoint"
"""Events. Where there are several sets to evaluate, each has its name after the first."""
DATA_WAIT, PEAK_MEMORY = "trainer_data_wait", "trainer_peak_memory"
SAMPLE_RATE, TOKEN_RATE = "samples_per_second", "tokens_per_second"


BY_RANK = "By rank: "
"""Begins the title of each chart that has a curve for each rank. A timed metric's name follows it."""
LATENESS = f"{BY_RANK}seconds behind the first at each collective"
