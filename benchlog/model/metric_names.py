"""The names of the metrics that probes and callbacks record beside a program's own events."""

SCHEDULE, LOWER, COMPILE = "tinygrad_schedule", "tinygrad_lower", "tinygrad_compile"
TORCH_COMPILE, DATA_LOADING = "torch_compile", "torch_data_loading"
JAX_COMPILE = "jax_compile"
PHASES = {
    SCHEDULE: "scheduling",
    LOWER: "lowering",
    COMPILE: "compiling",
    TORCH_COMPILE: "torch.compile",
    JAX_COMPILE: "JAX's compiler",
    DATA_LOADING: "waiting for the DataLoader",
}
"""The metrics whose value is a run's total seconds in one phase, and what an explanation calls each."""
CACHED_ON_DISK = (COMPILE, TORCH_COMPILE, JAX_COMPILE)
"""These depend on what earlier runs have left in a cache."""
IN_EVERY_STEP = (SCHEDULE, DATA_LOADING)
"""These can be a part of a settled step, which compiles nothing."""
TORCH_RECOMPILATIONS, JAX_RECOMPILATIONS = "torch_recompilations", "jax_recompilations"
RECOMPILATIONS = {TORCH_RECOMPILATIONS: "torch.compile", JAX_RECOMPILATIONS: "JAX"}
"""Each count of functions that were compiled again, and its compiler's name."""
RECOMPILED = "jax.recompiled"
"""The knob that names the function which was compiled again most often."""
SUMMED = (*PHASES, *RECOMPILATIONS)


def method_of_total(samples: int) -> str:
    """Name the method of a total.

    Two totals can be compared only if their methods are the same.

    Each process gives a sample, each kernel that was really compiled gives one, and so does the time under a profiler.
    So a run with a cold cache has more samples than one with a warm cache.
    """
    return f"sum-of-{samples}"


PREFIX = "trainer_"
EVALUATION, CHECKPOINT = "trainer_eval", "trainer_checkpoint"
"""Events. Where there are several sets to evaluate, each has its name after the first."""
DATA_WAIT, PEAK_MEMORY = "trainer_data_wait", "trainer_peak_memory"
SAMPLE_RATE, TOKEN_RATE = "samples_per_second", "tokens_per_second"


BY_RANK = "By rank: "
"""Begins the title of each chart that has a curve for each rank. A timed metric's name follows it."""
LATENESS = f"{BY_RANK}seconds behind the first at each collective"
