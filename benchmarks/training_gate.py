"""`check` as the gate of a training job with two loader workers, under transformers and Lightning in turn.

Each trial is a pull request that is run once and then checked, with no history, no rules and the default budget. The
collate function is slowed in a job that waits for its loader, and a layer is added to one that does not. A commit with
the same work changes a line of both.
"""

import argparse
import json
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, git, in_new_repository, load_in_spells

FRAMEWORKS = ("transformers", "lightning")
CAUSES = {"collate": ("collate", "augment"), "layer": ("forward",)}
LIGHT, HEAVY = 10, 2000  # The work of the collate function.
STEPS = {LIGHT: 120, HEAVY: 60}

LIBRARY = """
import torch

def augment(rounds):
    for _ in range(rounds):
        sum(range(1500))

def collate(rows):
    augment({work})
    batch{version} = torch.stack(rows)
    return {{"inputs": batch{version}}}

class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(96, 96)

    def forward(self, hidden):
        return hidden + self.linear(hidden).tanh()

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(Layer() for _ in range({layers}))

    def forward(self, inputs):
        for layer{version} in self.layers:
            inputs = layer{version}(inputs)
        return {{"loss": inputs.square().mean()}}
"""
START = """
import os, tempfile, torch, library
torch.manual_seed(0)
torch.set_num_threads(1)
rows, steps = [torch.randn(48, 96)] * 16 * {steps}, {steps}
from benchlog.callbacks.{framework} import BenchlogCallback
"""
TRAINING = {
    "transformers": """
from transformers import Trainer, TrainingArguments
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder, max_steps=steps, per_device_train_batch_size=16, dataloader_num_workers=2, use_cpu=True,
        disable_tqdm=True, report_to=[], remove_unused_columns=False,
    )
    Trainer(library.Model(), arguments, library.collate, rows, callbacks=[BenchlogCallback()]).train()
""",
    "lightning": """
import lightning
class Job(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = library.Model()
    def training_step(self, batch):
        return self.model(**batch)
    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())
loader = torch.utils.data.DataLoader(rows, 16, num_workers=2, collate_fn=library.collate)
with tempfile.TemporaryDirectory() as folder:
    lightning.Trainer(
        default_root_dir=folder, max_steps=steps, accelerator="cpu", logger=False, enable_progress_bar=False,
        enable_model_summary=False, callbacks=[BenchlogCallback()],
    ).fit(Job(), loader)
""",
}


@dataclass(frozen=True)
class Trial:
    status: int
    """That of the check: 0 for a pass, 1 for a regression and 2 for an unproven series."""
    is_named: bool
    seconds: float
    change: float | None
    """Of step_wall."""
    pairs: int
    unproven: list[str]


def job(framework: str, steps: int, minutes: int = 0) -> str:
    """Return a job of so many steps, or one of Lightning that runs for so many minutes."""
    text = START.format(framework=framework, steps=steps) + TRAINING[framework]
    return text.replace("max_steps=steps", f"max_time=dict(minutes={minutes})") if minutes else text


def library(version: int, work: float, layers: int = 8) -> dict[str, str]:
    return {"library.py": LIBRARY.format(version=version, work=round(work), layers=layers)}


def trial(kind: str, number: int, env: dict[str, str], minutes: int = 0) -> Trial:
    """Commit a job and then a change of that kind to it, run the change, and check it."""
    is_heavy = kind == "collate" or (kind == "same" and number // 2 % 2 == 1)
    work = HEAVY if is_heavy else LIGHT
    with in_new_repository():
        commit(
            {"train.py": job(FRAMEWORKS[number % 2], 20_000 if minutes else STEPS[work], minutes)} | library(0, work)
        )
        git("checkout", "-b", "work")
        # Each part is most of a step and not all, so an eighth more of it makes the job about a tenth slower.
        commit(library(1, work * (1.125 if kind == "collate" else 1), 9 if kind == "layer" else 8))
        python(["train.py"], env | {"BENCHMARK_LOG": "train"})
        done = python(["-m", "benchlog", "check", "--confirm", "--strict", "--json"], env)
    results = json.loads(done.printed)["results"]
    failed = [each for each in results if each["verdict"] == "regressed"]
    unproven = [each["metric"] for each in results if each["unproven"]]
    firsts = [function for each in failed for function in (each["why"] or {}).get("functions", [])[:1]]
    is_named = any(first["file"] == "library.py" and first["name"].endswith(CAUSES.get(kind, ())) for first in firsts)
    step = next(each for each in results if each["metric"] == "step_wall")
    for each in results:
        print(f"  {each['metric']} {each['verdict']} {each['change']} {each['notes']}", file=sys.stderr)
    print(f"  named first: {[first['name'] for first in firsts]}", file=sys.stderr)
    status = 1 if failed else 2 if unproven else 0
    return Trial(status, is_named, done.seconds, step["change"], step["history"], unproven)


def trials(counts: dict[str, int], first: int, env: dict[str, str], name: str) -> dict[str, list[Trial]]:
    """Take the kinds in turn, so that a benchmark that is stopped early has some of each."""
    done: dict[str, list[Trial]] = {kind: [] for kind in counts}
    for number in range(max(counts.values())):
        for kind in (kind for kind, count in counts.items() if number < count):
            done[kind].append(trial(kind, first + number, env))
            print(f"  {name}, {kind}, {FRAMEWORKS[(first + number) % 2]}: {done[kind][-1]}", flush=True)
    return done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--collate", type=int, default=10)
    parser.add_argument("--layer", type=int, default=10)
    parser.add_argument("--same", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial, which picks its job")
    parser.add_argument("--long", type=int, default=20, help="the minutes of a long job with one more layer, or 0")
    parser.add_argument("--no-load", action="store_true", help="the machine is busy already")
    options = parser.parse_args()
    targets, counts = Targets("The gate of a training job"), {kind: vars(options)[kind] for kind in (*CAUSES, "same")}
    with nullcontext() if options.no_load else load_in_spells():
        ours = trials(counts, options.first, {}, "now")
        for kind in filter(counts.get, CAUSES):
            caught = sum(each.status == 1 and each.is_named for each in ours[kind])
            targets.at_least(f"commits with a slower {kind} that fail, with it named", caught, 0.9 * counts[kind])
        if options.same:
            failed = sum(each.status != 0 for each in ours["same"])
            targets.at_most("commits with the same work that do not pass", failed, options.same / 20)
        if times := [each.seconds for kind in ours.values() for each in kind]:
            targets.at_most("seconds of the median gate", median(times), 240)
        if options.long:
            print(f"  a long job: {(long := trial('layer', FRAMEWORKS.index('lightning'), {}, options.long))}")
            targets.at_least("long jobs that fail", long.status == 1, 1)
    targets.finish()


if __name__ == "__main__":
    main()
