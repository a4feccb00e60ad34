"""Small real jobs for both frameworks. The tests run this file, which makes a run of each scenario in one process.

Each part of a job sleeps for a known time. An epoch has 18 samples of 5 tokens, in batches of 4, 4, 4, 4 and 2.
"""

import copy
import io
import json
import multiprocessing
import os
import time

import accelerate
import lightning
import torch
import transformers

import benchlog
from benchlog.callbacks.lightning import BenchlogCallback as LightningCallback
from benchlog.callbacks.transformers import BenchlogCallback as TransformersCallback

FORWARD, COLLATE, PAUSE = 0.01, 0.02, 0.3
DATA = [{"input_ids": torch.arange(5), "labels": torch.tensor(1.0)} for _ in range(18)]


def collate(rows):
    time.sleep(COLLATE)
    return torch.utils.data.default_collate(rows)


class Net(torch.nn.Module):
    main_input_name = "input_ids"

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(5, 2)

    def forward(self, input_ids, labels):
        if not torch.compiler.is_compiling():
            time.sleep(FORWARD if self.training else PAUSE)
        return {"loss": (self.embedding(input_ids).mean() - labels.mean()) ** 2}


class SlowSaver(transformers.Trainer):
    def save_model(self, *args, **kwargs):
        time.sleep(PAUSE)
        torch.save(copy.deepcopy(self.model), io.BytesIO())  # As an average of the weights would.
        super().save_model(*args, **kwargs)


class EvaluatesUnannounced(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        control.should_evaluate = state.global_step == 2


def hugging_face(*callbacks, eval_dataset=DATA[:4], resume=None, **settings):
    usual = {"num_train_epochs": 2, "gradient_accumulation_steps": 2, "save_strategy": "no", "logging_steps": 2}
    args = transformers.TrainingArguments(
        "out", per_device_train_batch_size=4, use_cpu=True, disable_tqdm=True, **usual | settings
    )
    trainer = SlowSaver(Net(), args, collate, DATA, eval_dataset, callbacks=[TransformersCallback(), *callbacks])
    return trainer.train(resume).metrics


class Module(lightning.LightningModule):
    def __init__(self, lr=0.1, seed=1, api_key="abcdef123456", data="/tmp/123", sizes=None):
        super().__init__()
        self.save_hyperparameters()
        self.net = Net()

    def training_step(self, batch):
        loss = self.net(**batch)["loss"]
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.net(**batch)["loss"], sync_dist=True)

    def on_save_checkpoint(self, checkpoint):
        time.sleep(PAUSE)

    def configure_model(self):
        """ModelParallelStrategy wants this hook. The model stays whole, which changes no batch."""

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.hparams.lr)


def fit(resume=None, tokens=None, **settings):
    usual = {"max_epochs": 2, "accumulate_grad_batches": 2, "log_every_n_steps": 2, "num_sanity_val_steps": 1}
    trainer = lightning.Trainer(
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
        callbacks=[LightningCallback(tokens)],
        **usual | settings,
    )
    loaders = (torch.utils.data.DataLoader(data, 4, collate_fn=collate) for data in (DATA, DATA[:4]))
    trainer.fit(Module(sizes={"hidden": 2}), *loaders, ckpt_path=resume)
    assert "save_checkpoint" not in vars(trainer)
    return trainer


def tensor_parallel(job):
    """Run a job as two ranks that get the same batches, in forks of this process."""

    def run(rank):
        ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        os.environ.update(ranks, TORCHELASTIC_RUN_ID="none")
        torch.distributed.init_process_group("gloo", f"file://{meeting}", world_size=2, rank=int(rank))
        job()
        torch.distributed.barrier()

    meeting = os.path.abspath(benchlog.BENCHMARK_LOG.value.replace(" ", "-"))
    processes = [multiprocessing.get_context("fork").Process(target=run, args=[rank]) for rank in "01"]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        assert process.exitcode == 0


class SaysItIsSplit(transformers.TrainerCallback):
    def on_init_end(self, args, state, control, model, **_):
        model.tp_size = 2  # The model stays whole, which changes no batch.


def hugging_face_rank():
    accelerate.Accelerator.multi_device = True  # Or it would refuse tensor parallelism on a CPU.
    hugging_face(SaysItIsSplit(), parallelism_config=accelerate.ParallelismConfig(tp_size=2))


def lightning_rank():
    strategy = lightning.pytorch.strategies.ModelParallelStrategy(data_parallel_size=1, tensor_parallel_size=2)
    fit(devices=2, strategy=strategy, limit_val_batches=0, enable_checkpointing=False)


def main():
    torch.set_num_threads(1)
    hugging_face(num_train_epochs=1)  # Recording is off.
    assert not os.path.exists(".benchlog")
    label, own = benchlog.BENCHMARK_LOG, {}

    label.value = "hf"
    own["hf"] = hugging_face(eval_strategy="epoch", save_strategy="steps", save_steps=4)
    label.value = "hf resumed"
    hugging_face(resume="out/checkpoint-4", include_num_input_tokens_seen=True)
    label.value = "hf unannounced"
    hugging_face(EvaluatesUnannounced(), eval_dataset={"a": DATA[:4], "b": DATA[:4]}, num_train_epochs=1)

    label.value = "lightning"
    checkpoint = fit(val_check_interval=3).checkpoint_callback.best_model_path  # In the middle of a step.
    label.value = "lightning resumed"
    fit(checkpoint, max_epochs=3, limit_val_batches=0, enable_checkpointing=False)
    label.value = "lightning miscounted"
    fit(tokens=lambda batch: 1 / 0, max_epochs=1, limit_val_batches=0, enable_checkpointing=False)

    label.value = "lightning ranks"
    fit(devices=2, strategy="ddp_fork", limit_val_batches=0, enable_checkpointing=False)
    label.value = "hf tensor parallel"
    tensor_parallel(hugging_face_rank)
    label.value = "lightning tensor parallel"
    tensor_parallel(lightning_rank)
    with open("own.json", "w") as file:
        json.dump(own, file)


if __name__ == "__main__":
    main()
