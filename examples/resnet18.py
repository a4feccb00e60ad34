"""Runs the pretrained ResNet-18 (47 MB, from Hugging Face) on a photo of a flower, and times each step.

BENCHMARK_LOG=resnet18 python examples/resnet18.py

With --inspect it first shows which line of the model became which kernel. The photo ships with scikit-learn,
which credits its photographer.
"""

import os
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_image
from tinygrad import Device, Tensor, TinyJit, nn

import benchlog
from benchlog import BenchEvent, KernelTimeEvent, WallTimeEvent

MODEL = "timm/resnet18.a1_in1k"
DAISY = 985  # The nearest of ImageNet's classes to a dahlia.
STEPS = int(os.environ.get("STEPS", "10"))


class ResNet18:
    def __init__(self, path: str) -> None:
        self.weights = {name: each.to(Device.DEFAULT) for name, each in nn.state.safe_load(path).items()}
        Tensor.realize(*self.weights.values())

    def __call__(self, image: Tensor) -> Tensor:
        """The score of each class."""
        x = self.convolve(image, "conv1", "bn1", stride=2).relu()
        x = x.max_pool2d(3, stride=2, padding=1)
        for layer in range(1, 5):
            x = self.block(x, f"layer{layer}.0", stride=1 if layer == 1 else 2)
            x = self.block(x, f"layer{layer}.1", stride=1)
        features = x.mean((2, 3))
        return (features @ self.weights["fc.weight"].T + self.weights["fc.bias"]).realize()

    def block(self, x: Tensor, name: str, stride: int) -> Tensor:
        hidden = self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        hidden = self.convolve(hidden, f"{name}.conv2", f"{name}.bn2", 1)
        shortcut = x if stride == 1 else self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (hidden + shortcut).relu()

    def convolve(self, x: Tensor, name: str, norm: str, stride: int) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        scale, shift, mean, variance = (
            self.weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        x = x.conv2d(weight, stride=stride, padding=weight.shape[-1] // 2)
        return x.batchnorm(scale, shift, mean, (variance + 1e-5).rsqrt())


def photo() -> Tensor:
    square = load_sample_image("flower.jpg")[:, 106:533] / 255
    picks = np.linspace(0, 426, 224).astype(int)
    normalized = (square[picks][:, picks] - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return Tensor(normalized.transpose(2, 0, 1)[None].astype(np.float32).copy()).realize()


def main() -> None:
    image, weights = photo(), hf_hub_download(MODEL, "model.safetensors")
    with WallTimeEvent(BenchEvent.LOAD_WEIGHTS):
        model = ResNet18(weights)
    if "--inspect" in sys.argv:
        benchlog.inspect(model)(image)
    forward = TinyJit(model.__call__)
    for _ in range(STEPS):
        with WallTimeEvent(BenchEvent.STEP), KernelTimeEvent(BenchEvent.STEP):
            scores = forward(image)
    if DAISY not in (likeliest := scores.numpy()[0].argsort()[-5:].tolist()):
        raise RuntimeError(f"the model's likeliest classes are {likeliest}, so its speed means nothing")
    print("resnet18: the photo shows a flower")


if __name__ == "__main__":
    main()
