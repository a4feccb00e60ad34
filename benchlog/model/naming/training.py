"""The names of what the callbacks for transformers and Lightning record beside `step_wall`."""

PREFIX = "trainer_"
EVALUATION, CHECKPOINT = "trainer_eval", "trainer_checkpoint"
"""Events. Where there are several sets to evaluate, each has its name after the first."""
DATA_WAIT, PEAK_MEMORY = "trainer_data_wait", "trainer_peak_memory"
SAMPLE_RATE, TOKEN_RATE = "samples_per_second", "tokens_per_second"
