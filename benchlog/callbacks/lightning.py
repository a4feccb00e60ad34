"""Records a Lightning `Trainer`: `Trainer(callbacks=[BenchlogCallback()])`."""

import dataclasses
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch

from benchlog.callbacks.training import STEP, Training, draw, hook
from benchlog.model import secrets
from benchlog.model.metric_names import CHECKPOINT, EVALUATION, SAMPLE_RATE
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder
from benchlog.record.values import set_knob

# Lightning is published under two names, and each one's Trainer refuses the other's callbacks.
if "lightning" not in sys.modules and ("pytorch_lightning" in sys.modules or not importlib.util.find_spec("lightning")):
    from pytorch_lightning import Callback
else:
    from lightning.pytorch import Callback

_TRAINER_KNOBS = ("accumulate_grad_batches", "precision", "gradient_clip_val", "max_epochs", "max_steps")
_MAPPINGS = (dict, Mapping)  # Testing for the abstract class is slow, and most batches are dicts.
_NO_SETTING = re.compile(
    r"(^|_)(seed|dir|folder|file|path|ckpt|resume|port|url|date|timestamp|(run|job|exp|experiment)(_name|_id)?)$", re.I
)
"""Hyperparameters that can differ each time. As knobs, they would make each run a variant of its own."""


class BenchlogCallback(Callback):  # type: ignore[misc]
    """Records steps, validation, checkpoints, throughput, memory, logged figures and hyperparameters.

    It does nothing unless `BENCHMARK_LOG` is set. `tokens` gives the number of tokens in a batch. By default that is
    the size of the batch's `input_ids`, if it is a mapping that has them.
    """

    def __init__(self, tokens: Callable[[Any], int] | None = None) -> None:
        self._count_tokens = tokens or _size_of_input_ids
        self._training = Training()
        self._global_step = 0
        self._share = 1.0
        """The part of each batch that this rank counts. Tensor parallelism gives several ranks the same batch."""
        self._drawn: dict[str, object] = {}

    @hook
    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        self._note_rank(trainer)
        loader = trainer.train_dataloader
        self._training.start(pl_module.device, getattr(loader, "num_workers", 0))
        self._global_step = trainer.global_step
        if sampler := trainer.distributed_sampler_kwargs:
            self._share = sampler["num_replicas"] / trainer.world_size
        knobs: dict[str, object] = {"model": type(pl_module).__name__}
        knobs |= {name: getattr(trainer, name) for name in _TRAINER_KNOBS}
        knobs |= {name: getattr(loader, name, None) for name in ("batch_size", "num_workers")}
        for owner in (trainer.datamodule, pl_module):
            knobs |= dict(_settings(getattr(owner, "hparams", {})))
        for name, value in knobs.items():
            if value is not None:
                set_knob(name, value)
        if "save_checkpoint" not in vars(trainer):  # No hook tells when a checkpoint has been written.
            trainer.save_checkpoint = functools.partial(self._save, trainer.save_checkpoint)
        self._training.begin(STEP)

    @hook
    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: object, batch: Any, batch_idx: int) -> None:
        self._count(batch)
        earlier, self._global_step = self._global_step, trainer.global_step
        if self._global_step == earlier and pl_module.automatic_optimization:
            return  # Gradients are being accumulated.
        self._training.end_step()
        self._training.begin(STEP)
        if trainer.log_every_n_steps and self._global_step % trainer.log_every_n_steps == 0:
            self._draw(trainer)

    @hook
    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._draw(trainer)  # The last epoch's figures are whole only after all its hooks have run.

    @hook
    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self._note_rank(trainer)
            self._training.begin(EVALUATION)

    @hook
    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.sanity_checking:
            self._end(EVALUATION)
            self._draw(trainer)

    @hook
    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        self._training.finish()
        self._draw(trainer)

    @hook
    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._training.abandon()
        self.teardown(trainer, pl_module, "fit")

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if getattr(vars(trainer).get("save_checkpoint"), "func", None) == self._save:
            del trainer.save_checkpoint

    def _note_rank(self, trainer: Any) -> None:
        if run := recorder.run(recorder.label, create=True):
            run.note_rank(trainer.global_rank, trainer.world_size)

    def _save(self, save: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        self._begin(CHECKPOINT)
        save(*args, **kwargs)
        self._end(CHECKPOINT)

    @hook
    def _begin(self, event: str) -> None:
        self._training.begin(event)

    @hook
    def _end(self, event: str) -> None:
        self._training.end(event)
        if self._training.is_running:
            self._training.begin(STEP)

    @hook
    def _count(self, batch: Any) -> None:
        if not (samples := _samples_in(batch)):
            tell(f"{SAMPLE_RATE} is absent, since a {type(batch).__name__} has no tensor to count.", once=SAMPLE_RATE)
        self._training.count(self._share * samples, self._share * float(self._count_tokens(batch)))

    def _draw(self, trainer: Any) -> None:
        logged = dict(trainer.logged_metrics)  # Every rank must ask, since that may combine their figures.
        # Lightning keeps each figure until it is logged again, which makes a new object.
        fresh = {name: value for name, value in logged.items() if value is not self._drawn.get(name)}
        self._drawn = logged
        if fresh and trainer.local_rank == 0:
            draw(fresh, trainer.global_step)
            self._training.draw_memory(trainer.global_step)


def _size_of_input_ids(batch: Any) -> int:
    if isinstance(batch, _MAPPINGS) and isinstance(ids := batch.get("input_ids"), torch.Tensor):
        return int(ids.numel())
    return 0


def _samples_in(batch: Any) -> int:
    """Return the length of the batch's first tensor that has one, or 0."""
    if isinstance(batch, torch.Tensor):
        return batch.shape[0] if batch.ndim else 0
    parts: Iterable[Any] = ()
    if isinstance(batch, list | tuple):
        parts = batch
    elif isinstance(batch, _MAPPINGS):
        parts = batch.values()
    elif dataclasses.is_dataclass(batch):
        parts = [getattr(batch, field.name) for field in dataclasses.fields(batch)]
    return next(filter(None, map(_samples_in, parts)), 0)


def _settings(hyperparameters: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the hyperparameters that are numbers or plain text, with `_` between the names of nested ones."""
    for key, value in hyperparameters.items():
        name = f"{prefix}{key}"
        if name.startswith("_") or _NO_SETTING.search(name):
            continue
        is_plain_text = isinstance(value, str) and not (os.path.isabs(value) or secrets.is_secret(name, value))
        if isinstance(value, Mapping):
            yield from _settings(value, f"{name}_")
        elif is_plain_text or isinstance(value, int | float):
            yield name, value
