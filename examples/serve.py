"""Serves the model that finetune.py saved. serve_client.py measures it.

benchlog run --config examples/benchlog.yaml --only serve
"""

import os
from pathlib import Path

import torch
import uvicorn
from fastapi import FastAPI
from transformers import AutoModelForSequenceClassification, AutoTokenizer

FOLDER = Path(__file__).with_name("finetuned")


def main() -> None:
    torch.set_num_threads(1)  # Each request has a thread of its own.
    tokenizer = AutoTokenizer.from_pretrained(FOLDER)
    model = AutoModelForSequenceClassification.from_pretrained(FOLDER)
    app = FastAPI()

    @app.get("/classify")
    def classify(text: str) -> str:
        with torch.inference_mode():
            logits = model(**tokenizer(text, return_tensors="pt")).logits
        return str(model.config.id2label[int(logits.argmax())])

    uvicorn.run(app, port=int(os.environ.get("BENCHLOG_PORT", "8000")), log_level="warning")


if __name__ == "__main__":
    main()
