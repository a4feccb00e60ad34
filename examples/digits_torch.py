"""Trains a small PyTorch network on scikit-learn's handwritten digits, alone or as the ranks of a launch.

BENCHMARK_LOG=digits-torch python examples/digits_torch.py
BENCHMARK_LOG=digits-ranks torchrun --standalone --nproc-per-node 2 examples/digits_torch.py
"""

import os
from itertools import chain, repeat
from typing import Any

import torch
from sklearn.datasets import load_digits
from torch import distributed, nn
from torch.utils.data import DataLoader, TensorDataset

from benchlog import BenchEvent, KernelTimeEvent, WallTimeEvent, log_graph

STEPS = int(os.environ.get("STEPS", "100"))


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(64, 256)
        self.hidden = nn.Linear(256, 256)
        self.last = nn.Linear(256, 10)

    def forward(self, pixels: Any) -> Any:
        features = self.first(pixels).relu()
        features = self.hidden(features).relu()
        return self.last(features)


def main() -> None:
    torch.manual_seed(0)
    is_launched = "RANK" in os.environ
    device = f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if torch.cuda.is_available() else "cpu"
    model = Net().to(device)
    if is_launched:
        distributed.init_process_group("gloo" if device == "cpu" else "nccl")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    images, digits = load_digits(return_X_y=True)
    dataset = TensorDataset(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(digits))
    batches = chain.from_iterable(repeat(DataLoader(dataset, batch_size=128, shuffle=True, drop_last=True)))
    for _ in range(STEPS):
        with WallTimeEvent(BenchEvent.STEP), KernelTimeEvent(BenchEvent.STEP):
            pixels, labels = next(batches)
            loss = nn.functional.cross_entropy(model(pixels.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        log_graph("Training", {"loss": loss})
    print(f"loss after {STEPS} steps: {loss.item():.3f}")
    if is_launched:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
