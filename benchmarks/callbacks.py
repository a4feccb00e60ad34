"""What the training callbacks cost, and how their figures agree with those of transformers and Lightning.

The job trains a small BERT with two loader workers. Its steps are short, so that a fixed cost weighs more.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from typing import Any

import lightning
import torch
import transformers

import benchlog
from benchlog.callbacks.lightning import BenchlogCallback as LightningCallback
from benchlog.callbacks.transformers import BenchlogCallback as TransformersCallback
from benchlog.model.runs import Metric
from benchlog.store import run_reader
from benchlog.store.database import open_store
from benchmarks.harness import Targets, scratch

ROUNDS, STEPS, BATCH, LENGTH = 5, 200, 8, 32
SHORT_ROUNDS, SHORT_STEPS = 30, 24


def new_model() -> Any:
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=1000, **sizes))


def rows(batches: int) -> list[dict[str, Any]]:
    return [{"input_ids": ids, "labels": ids[0] % 2} for ids in torch.randint(1000, (batches * BATCH, LENGTH))]


def hugging_face(callbacks: list[Any], steps: int, has_pauses: bool = False) -> dict[str, float]:
    """Train, and return Trainer's own figures."""
    when = "epoch" if has_pauses else "no"
    args = transformers.TrainingArguments(
        "out",
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        dataloader_num_workers=2,
        logging_steps=10,
        eval_strategy=when,
        save_strategy=when,
        include_num_input_tokens_seen=has_pauses,
        use_cpu=True,
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(new_model(), args, None, rows(steps), rows(40), callbacks=callbacks)
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    logs = trainer.state.log_history
    own = {name: value for log in logs for name, value in log.items()}
    rates: Any = next((log for log in reversed(logs) if "train_tokens_per_second" in log and "loss" in log), {})
    return {
        "all": own["train_runtime"],
        "evaluation": own.get("eval_runtime", 0),
        "tokens": rates.get("train_tokens_per_second", 0),
        "samples": rates.get("train_tokens_per_second", 0) / LENGTH,  # Its own rate of samples counts the pauses.
    }


class Module(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = new_model()

    def training_step(self, batch: Any) -> Any:
        loss = self.model(**batch).loss
        self.log("loss", loss)
        return loss

    def validation_step(self, batch: Any) -> None:
        self.log("val_loss", self.model(**batch).loss)

    def configure_optimizers(self) -> Any:
        return torch.optim.AdamW(self.parameters())


def fit(callbacks: list[Any], steps: int, has_pauses: bool = False) -> dict[str, float]:
    """Train, and return the figures of Lightning's Timer and profiler."""
    timer = lightning.pytorch.callbacks.Timer()
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=1,
        log_every_n_steps=10,
        num_sanity_val_steps=0,
        limit_val_batches=None if has_pauses else 0,
        enable_checkpointing=has_pauses,
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
        profiler=lightning.pytorch.profilers.SimpleProfiler(".", "profile") if has_pauses else None,
        callbacks=[timer, *callbacks],
    )
    trainer.fit(Module(), *(torch.utils.data.DataLoader(rows(size), BATCH, num_workers=2) for size in (steps, 40)))
    own = {"all": timer.time_elapsed("train")}
    if has_pauses:
        own["evaluation"] = timer.time_elapsed("validate")
        own["checkpoint"] = sum(trainer.profiler.recorded_durations["save_checkpoint"])
        own["samples"] = steps * BATCH / (own["all"] - own["evaluation"] - own["checkpoint"])
        own["tokens"] = own["samples"] * LENGTH
    return own


def with_timed_hooks(callback: Any, spent: list[float]) -> Any:
    """Have each hook add its CPU time to `spent`."""

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        def call(*args: Any, **kwargs: Any) -> None:
            started = time.thread_time()
            method(*args, **kwargs)
            spent.append(time.thread_time() - started)

        return call

    for name in vars(type(callback)):
        if name.startswith("on_"):
            setattr(callback, name, timed(getattr(callback, name)))
    return callback


def last_run() -> dict[str, Metric]:
    benchlog.new_run()
    latest = max(benchlog.History().runs(), key=lambda run: run.time)
    with open_store(Path(".benchlog")) as store:
        (run,) = run_reader.with_ids(store, [latest.id], with_samples=True)
    return {metric.name: metric for metric in run.metrics}


def measure(targets: Targets, name: str, train: Callable[..., dict[str, float]], callback: Callable[[], Any]) -> None:
    ratios: dict[str, list[float]] = defaultdict(list)
    costs, steps = [], []
    train([], SHORT_STEPS)
    for _ in range(ROUNDS):
        benchlog.BENCHMARK_LOG.value = name
        spent: list[float] = []
        started = time.thread_time()
        own = train([with_timed_hooks(callback(), spent)], STEPS, has_pauses=True)
        steps.append(time.thread_time() - started)
        costs.append(sum(spent))
        run = last_run()
        in_steps = sum(run["step_wall"].samples)
        ours = {
            "all": in_steps + run["trainer_eval_wall"].value + run["trainer_checkpoint_wall"].value,
            "evaluation": run["trainer_eval_wall"].value,
            "checkpoint": run["trainer_checkpoint_wall"].value,
            "samples": 1 / fmean(1 / rate for rate in run["samples_per_second"].samples),
            "tokens": 1 / fmean(1 / rate for rate in run["tokens_per_second"].samples),
        }
        for figure, value in own.items():
            ratios[figure].append(ours[figure] / value)
        ratios["samples, as the median that a run shows"].append(run["samples_per_second"].value / own["samples"])
    for figure, found in ratios.items():
        spread = f"{100 * (min(found) - 1):+.1f}% to {100 * (max(found) - 1):+.1f}%"
        targets.at_most(f"{name}: % from its own figure for {figure} ({spread})", 100 * abs(median(found) - 1), 3)
    each = f"{1e6 * median(costs) / STEPS:.0f} µs of a step of {1e3 * median(steps) / STEPS:.1f} ms"
    targets.at_most(f"{name}: % of the CPU time that is in its hooks ({each})", 100 * sum(costs) / sum(steps), 1)

    slowed = []
    for number in range(SHORT_ROUNDS):
        seconds = {}
        for is_on in (True, False) if number % 2 else (False, True):
            benchlog.BENCHMARK_LOG.value = name if is_on else ""
            started = time.thread_time()
            train([callback()] if is_on else [], SHORT_STEPS)
            seconds[is_on] = time.thread_time() - started
        slowed.append(100 * (seconds[True] / seconds[False] - 1))
    slowed.sort()
    spread = f"95% interval {slowed[9]:+.1f}% to {slowed[-10]:+.1f}%"  # Of the median of 30.
    targets.at_most(f"{name}: % more CPU time than with no callback and no recording ({spread})", median(slowed), 1)
    benchlog.new_run()


def main() -> None:
    targets = Targets("Training callbacks")
    torch.set_num_threads(1)
    with scratch() as folder:
        os.chdir(folder)
        for name in [name for name in os.environ if name.startswith(("BENCHLOG_", "INFLUXDB_"))]:
            del os.environ[name]
        measure(targets, "transformers", hugging_face, TransformersCallback)
        measure(targets, "Lightning", fit, LightningCallback)
    targets.finish()


if __name__ == "__main__":
    main()
