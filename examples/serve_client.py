"""Sends reviews to serve.py, four at a time, and times each request."""

import os
from concurrent.futures import ThreadPoolExecutor

import requests

from benchlog import WallTimeEvent, set_knob

URL = f"http://127.0.0.1:{os.environ.get('BENCHLOG_PORT', '8000')}/classify"
CONCURRENCY, ROUNDS = 4, 50
REVIEWS = (
    "The film was wonderful.",
    "The hotel was terrible.",
    "Honestly, I found the book delightful.",
    "We all agreed afterwards that this phone is disappointing.",
)


def classify(text: str) -> str:
    with WallTimeEvent("request"):
        response = requests.get(URL, {"text": text}, timeout=60)
        response.raise_for_status()
    return str(response.json())


def main() -> None:
    set_knob("concurrency", CONCURRENCY)
    with ThreadPoolExecutor(CONCURRENCY) as pool:
        answers = list(pool.map(classify, REVIEWS * ROUNDS))
    for review, answer in zip(REVIEWS, answers, strict=False):
        print(f"{answer}: {review}")


if __name__ == "__main__":
    main()
