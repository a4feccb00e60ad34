"""Trains a small network on the handwritten digits that scikit-learn ships, and times each step.

BENCHMARK_LOG=digits python examples/digits.py [--inspect]

The data are the UCI "Optical Recognition of Handwritten Digits" set by E. Alpaydin and C. Kaynak.
"""

import os
import sys

import numpy as np
from sklearn.datasets import load_digits
from tinygrad import Context, Tensor, TinyJit, nn

from benchlog import BenchEvent, KernelTimeEvent, WallTimeEvent, inspect, log_event_instant, log_graph

BATCH = int(os.environ.get("BS", "128"))
STEPS = int(os.environ.get("STEPS", "150"))
RATE = float(os.environ.get("LR", "0.1"))
HELD_OUT = 360


class Network:
    def __init__(self) -> None:
        self.first, self.second, self.last = nn.Linear(64, 256), nn.Linear(256, 256), nn.Linear(256, 10)

    def __call__(self, pixels: Tensor) -> Tensor:
        hidden = self.first(pixels).relu()
        hidden = self.second(hidden).relu()
        return self.last(hidden)


def guess(network: Network, pixels: Tensor) -> Tensor:
    scores = network(pixels)
    odds = scores.softmax(axis=1)
    return odds.argmax(axis=1).realize()


def main() -> None:
    Tensor.manual_seed(0)
    random = np.random.default_rng(0)
    digits = load_digits()
    order = random.permutation(len(digits.target))
    pixels, labels = (digits.data[order] / 16).astype(np.float32), digits.target[order].astype(np.int32)

    with WallTimeEvent(BenchEvent.LOAD_WEIGHTS):
        network = Network()
        Tensor.realize(*nn.state.get_parameters(network))
    optimizer = nn.optim.SGD(nn.state.get_parameters(network), lr=RATE, momentum=0.9)

    def train(batch: Tensor, wanted: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = network(batch).sparse_categorical_crossentropy(wanted).backward()
        return loss.realize(*optimizer.schedule_step())

    step = TinyJit(train)
    with Context(TRAINING=1):
        for _ in range(STEPS):
            rows = random.integers(HELD_OUT, len(labels), BATCH)
            batch, wanted = Tensor(pixels[rows]).realize(), Tensor(labels[rows]).realize()
            with WallTimeEvent(BenchEvent.STEP), KernelTimeEvent(BenchEvent.STEP):
                loss = step(batch, wanted)
            log_graph("Training", {"loss": loss})

    guesses = (inspect(guess) if "--inspect" in sys.argv else guess)(network, Tensor(pixels[:HELD_OUT])).numpy()
    accuracy = (guesses == labels[:HELD_OUT]).mean()
    log_event_instant("accuracy", 100 * accuracy, unit="%", better="higher")
    print(f"digits: {accuracy:.1%} of {HELD_OUT} unseen digits are right after {STEPS} steps")
    if STEPS >= 100 and "LR" not in os.environ and accuracy < 0.9:
        raise RuntimeError("the network did not learn, so its speed means nothing")


if __name__ == "__main__":
    main()
