"""Fine-tunes MiniLM to tell praise from complaint, with Hugging Face's Trainer and two loader workers.

BENCHMARK_LOG=finetune python examples/finetune.py
BENCHMARK_LOG=finetune python examples/finetune.py --batch-size 32

It downloads 90 MB from huggingface.co, and saves the model for serve.py.
"""

import argparse
import random
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

from benchlog.callbacks.transformers import BenchlogCallback

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FOLDER = Path(__file__).with_name("finetuned")
WORKERS = 2
LABELS = ("complaint", "praise")
Review = tuple[str, int]

THINGS = "film book meal hotel concert flight phone course game service".split()  # noqa: SIM905
FORMS = ("The {} was {}.", "Honestly, I found the {} {}.", "We all agreed afterwards that this {} is {}.")
TRAINING_WORDS = ("awful boring broken dreadful poor useless", "brilliant charming excellent great lovely superb")
HELD_OUT_WORDS = ("terrible disappointing", "wonderful delightful")


def reviews(words_by_label: tuple[str, str]) -> list[Review]:
    """Make up one-line reviews, so that there is no data set to download."""
    made = [
        (form.format(thing, word), label)
        for label, words in enumerate(words_by_label)
        for form, thing, word in product(FORMS, THINGS, words.split())
    ]
    random.Random(0).shuffle(made)
    return made


def collate(tokenizer: Any, batch: list[Review]) -> dict[str, Any]:
    texts, labels = zip(*batch, strict=True)
    return {**tokenizer(list(texts), padding=True, return_tensors="pt"), "labels": torch.tensor(labels)}


def accuracy(prediction: Any) -> dict[str, float]:
    return {"accuracy": float((prediction.predictions.argmax(-1) == prediction.label_ids).mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()

    torch.set_num_threads(max(torch.get_num_threads() - WORKERS, 1))  # Leave the loader its cores.
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, id2label=dict(enumerate(LABELS)))
    arguments = TrainingArguments(
        output_dir=str(FOLDER / "checkpoints"),
        per_device_train_batch_size=options.batch_size,
        max_steps=options.steps,
        learning_rate=1e-4,
        dataloader_num_workers=WORKERS,
        dataloader_pin_memory=torch.cuda.is_available(),
        logging_steps=5,
        eval_strategy="steps",
        eval_steps=20,
        save_only_model=True,
        save_total_limit=1,
    )
    trainer = Trainer(
        model,
        arguments,
        data_collator=partial(collate, tokenizer),
        train_dataset=reviews(TRAINING_WORDS),
        eval_dataset=reviews(HELD_OUT_WORDS),
        processing_class=tokenizer,
        compute_metrics=accuracy,
        callbacks=[BenchlogCallback()],  # This is all that benchlog needs.
    )
    trainer.train()
    trainer.save_model(str(FOLDER))


if __name__ == "__main__":
    main()
