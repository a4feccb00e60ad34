"""Records a Hugging Face `Trainer`: `Trainer(callbacks=[BenchlogCallback()])`."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from accelerate.state import AcceleratorState
from transformers import TrainerCallback

from benchlog.callbacks.training import STEP, Training, draw, hook
from benchlog.model.metric_names import CHECKPOINT, EVALUATION, PREFIX, TOKEN_RATE
from benchlog.record.problems import tell
from benchlog.record.values import set_knob

# A fixed list, since a folder, a run's name or a seed that differs each time would make each run a variant of its own.
_KNOBS = (
    "per_device_train_batch_size per_device_eval_batch_size gradient_accumulation_steps learning_rate weight_decay "
    "optim adam_beta1 adam_beta2 adam_epsilon max_grad_norm lr_scheduler_type warmup_steps warmup_ratio "
    "label_smoothing_factor num_train_epochs max_steps bf16 fp16 tf32 gradient_checkpointing torch_compile "
    "torch_compile_backend torch_compile_mode use_liger_kernel group_by_length train_sampling_strategy "
    "dataloader_num_workers dataloader_prefetch_factor dataloader_persistent_workers dataloader_pin_memory"
)
_NOT_DRAWN = ("_runtime", "_per_second", "_preparation_time", "total_flos", "train_loss", "epoch")
"""Ends of the names of Trainer's own timings, which the metrics replace, and of its summary."""

_fed: Counter[str] = Counter()


def _count_tokens(model: Any, args: object, kwargs: Mapping[str, Any]) -> None:
    """Count a forward pass's tokens. It is a plain function, so that a model with this hook can be copied and saved."""
    if not torch.compiler.is_compiling() and model.training and torch.is_tensor(kwargs.get("input_ids")):
        _fed["tokens"] += kwargs["input_ids"].numel()


class BenchlogCallback(TrainerCallback):  # type: ignore[misc]
    """Records steps, evaluations, checkpoints, throughput, memory, logged figures and hyperparameters.

    It does nothing unless `BENCHMARK_LOG` is set.
    """

    def __init__(self) -> None:
        self._training = Training()
        self._token_hook: Any = None
        self._tokens = 0.0
        self._ranks_of_sample = self._ranks_of_token = 1

    @hook
    def on_train_begin(self, args: Any, state: Any, control: Any, *, model: Any, **_: Any) -> None:
        self._training.start(args.device, args.dataloader_num_workers)
        for name in _KNOBS.split():
            if (value := getattr(args, name, None)) is not None:
                set_knob(name, value)
        set_knob("model", _name_of(model))
        self._ranks_of_sample, self._ranks_of_token = _ranks_that_share(args)
        self._tokens = _tokens_so_far(args, state)
        if self._token_hook is None and not _trainer_counts_tokens(args):
            self._token_hook = model.register_forward_pre_hook(_count_tokens, with_kwargs=True)
        self._training.begin(EVALUATION if args.eval_on_start else STEP)

    @hook
    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.begin(STEP)  # It is open already, unless another callback has called off what was due.

    @hook
    def on_substep_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.count(state.train_batch_size / self._ranks_of_sample, 0)

    @hook
    def on_step_end(self, args: Any, state: Any, control: Any, *, train_dataloader: Any, **_: Any) -> None:
        earlier, self._tokens = self._tokens, _tokens_so_far(args, state)
        samples = state.train_batch_size
        if args.world_size == self._ranks_of_sample:  # Ranks with different batches fill up the last one.
            samples = _size_of_last_batch(args, state, train_dataloader)
        self._training.count(samples / self._ranks_of_sample, (self._tokens - earlier) / self._ranks_of_token)
        self._training.end_step()
        self._begin_what_is_due(control)

    @hook
    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._begin_what_is_due(control)

    @hook
    def on_evaluate(self, args: Any, state: Any, control: Any, *, metrics: Mapping[str, float], **_: Any) -> None:
        # The key is eval_runtime, or eval_<name>_runtime for each of several sets.
        key = next((key for key in metrics if key.endswith("_runtime")), "eval_runtime")
        self._training.end(PREFIX + key.removesuffix("_runtime"), metrics.get(key))
        self._begin_what_is_due(control)

    @hook
    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.end(CHECKPOINT)
        self._begin_what_is_due(control)

    @hook
    def on_log(self, args: Any, state: Any, control: Any, *, logs: Mapping[str, object], **_: Any) -> None:
        if state.is_local_process_zero:
            draw({name: value for name, value in logs.items() if not name.endswith(_NOT_DRAWN)}, state.global_step)
            self._training.draw_memory(state.global_step)

    @hook
    def on_train_end(self, args: Any, state: Any, control: Any, *, model: Any, **_: Any) -> None:
        if self._token_hook:
            self._token_hook.remove()
            self._token_hook = None
        self._training.finish()
        if not self._tokens and getattr(model, "main_input_name", "") == "input_ids":
            tell(
                f"{TOKEN_RATE} is absent, since the model's inputs could not be seen, as under torch.compile. Set "
                "include_num_input_tokens_seen=True in TrainingArguments.",
                once=TOKEN_RATE,
            )

    def _begin_what_is_due(self, control: Any) -> None:
        """Begin the next block. Trainer has no hook before an evaluation or a checkpoint, but says what is due."""
        if not self._training.is_running:
            return
        if control.should_evaluate:
            self._training.begin(EVALUATION)
        elif control.should_save:
            self._training.begin(CHECKPOINT)
        else:
            self._training.begin(STEP)


def _name_of(model: Any) -> str:
    """Return the model's name on the hub, or else its class. A folder's name can differ from run to run."""
    name = str(getattr(model, "name_or_path", ""))
    return name if name and not os.path.exists(name) else type(model).__name__


def _ranks_that_share(args: Any) -> tuple[int, int]:
    """Return how many ranks get each sample, and how many get each token.

    Tensor parallelism gives its ranks the same batch. Context and sequence parallelism give each a part of each sample.
    """
    if config := getattr(AcceleratorState(), "parallelism_config", None):
        return config.non_data_parallel_size, config.tp_size
    if deepspeed := getattr(args, "hf_deepspeed_config", None):
        ranks = deepspeed.get_value("tensor_parallel.autotp_size") or 1
        return ranks, ranks
    return 1, 1


def _trainer_counts_tokens(args: Any) -> bool:
    return args.include_num_input_tokens_seen not in ("no", False)


def _tokens_so_far(args: Any, state: Any) -> float:
    if _trainer_counts_tokens(args):
        return float(state.num_input_tokens_seen / args.world_size)
    return _fed["tokens"]


def _size_of_last_batch(args: Any, state: Any, loader: Any) -> int:
    """Return the samples in a step's last batch. An epoch's last is short, unless it is dropped."""
    size: int = state.train_batch_size
    ends_epoch = float(state.epoch).is_integer()
    if ends_epoch and not args.dataloader_drop_last:
        dataset = getattr(loader, "dataset", None)
        if dataset is not None and not isinstance(dataset, torch.utils.data.IterableDataset):
            return len(dataset) % size or size
    return size
