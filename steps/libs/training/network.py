"""The embedding network: from mel power to a vector and a speaker count for each 80 ms.

Pooling is a plain sum of the vectors, whose length is their weight. So the network runs once over
a recording, and any set of frames can be embedded afterwards at no cost.
"""

import math
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from floorholder.common.arrays import MEL_BINS, STRIDE
from floorholder.common.errors import InputError

EMBEDDING_SIZE = 128
LEVEL_FRAMES = 101
DYNAMIC_RANGE = 1e-5
FLOAT_VOICE = Path(__file__).with_name("voice_float.onnx")
"""The shipped network before quantisation. Only training needs it."""


class Convolution(nn.Module):
    """Convolution over [batch, channels, time, frequency], then batch normalisation.

    The weights are kept as a matrix, which is what the Muon optimiser takes.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int],
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.shape, self.stride, self.dilation = (outputs, *kernel, inputs), stride, (dilation, 1)
        self.padding = (kernel[0] // 2 * dilation, kernel[1] // 2)
        fan_in = math.prod(self.shape[1:])
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / math.sqrt(fan_in))
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        normalized: Tensor = self.norm(
            functional.conv2d(x, kernel, None, self.stride, self.padding, self.dilation)
        )
        return normalized


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return torch.relu(input + super().forward(input))  # type: ignore[no-untyped-call]


class EmbeddingNetwork(nn.Module):
    """[B, T, MEL_BINS] -> vectors [B, T / 8, D] and log-posteriors [B, T / 8, 4], for whole T / 8.

    The four classes are silence, one speaker, two speakers, and a non-speech sound.
    """

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            *(Convolution(1, 16, (3, 5), (2, 1)), nn.ReLU()),
            *(Convolution(16, 32, (3, 3), (1, 2)), nn.ReLU()),
            *(Convolution(32, 48, (3, 3), (2, 2)), nn.ReLU()),
            Residual(Convolution(48, 48, (3, 3))),
            *(Convolution(48, 64, (3, 3), (1, 2)), nn.ReLU()),
            Residual(Convolution(64, 64, (3, 3))),
        )
        self.temporal = nn.Sequential(
            *(Convolution(64 * MEL_BINS // 8, width, (1, 1)), nn.ReLU()),
            Residual(Convolution(width, width, (3, 1))),
            Residual(Convolution(width, width, (3, 1))),
            Residual(Convolution(width, width, (3, 1))),
        )
        self.vector = nn.Sequential(
            *(Convolution(width, 3 * width, (1, 1)), nn.ReLU()),
            nn.AvgPool2d((2, 1)),
            Convolution(3 * width, EMBEDDING_SIZE, (1, 1)),
        )
        self.weight = nn.Sequential(nn.AvgPool2d((2, 1)), nn.Conv2d(width, 1, 1), nn.Sigmoid())
        self.counter = nn.Sequential(
            *(Convolution(width, 96, (3, 1), (2, 1)), nn.ReLU()),
            *(Residual(Convolution(96, 96, (3, 1), dilation=step)) for step in (1, 2, 4)),
            nn.Conv2d(96, 4, 1),
        )

    def forward(self, power: Tensor) -> tuple[Tensor, Tensor]:
        # Dividing by the mean power of the surrounding second makes the input gain-invariant.
        level = functional.avg_pool1d(
            power.mean(2)[:, None], LEVEL_FRAMES, 1, LEVEL_FRAMES // 2, count_include_pad=False
        )
        x = torch.log(power / (level.transpose(1, 2) + 1e-6) + DYNAMIC_RANGE) / 3 + 1
        with torch.autocast(x.device.type, torch.bfloat16, self.training and _has_bfloat16(x)):
            x = self.spectral(x[:, None].contiguous(memory_format=torch.channels_last))
            x = self.temporal(x.permute(0, 2, 3, 1).flatten(2)[:, :, None].permute(0, 3, 1, 2))
            vectors, counts = self.vector(x) * self.weight(x), self.counter(x)
        vectors, counts = (output.float()[..., 0].transpose(1, 2) for output in (vectors, counts))
        return vectors, counts.log_softmax(2)


def _has_bfloat16(x: Tensor) -> bool:
    """Without instructions for it, bfloat16 is many times slower than float32."""
    if x.is_cuda:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def export_network(network: EmbeddingNetwork, path: Path) -> None:
    """Write a network that is on the CPU, in evaluation mode, as ONNX."""
    torch.onnx.export(
        network,
        (torch.ones(1, 8 * STRIDE, MEL_BINS),),
        path,
        input_names=["mel_power"],
        output_names=["frames", "counts"],
        dynamic_axes={"mel_power": {1: "T"}, "frames": {1: "T/8"}, "counts": {1: "T/8"}},
        dynamo=False,
    )


def load_onnx_weights(network: EmbeddingNetwork, path: Path) -> None:
    """Load the weights of an exported network. If it has no counter, that keeps its weights."""
    try:
        graph = onnx.load(path).graph
    except Exception:  # protobuf's errors have no useful base class
        raise InputError(f"{path}: not an ONNX file") from None
    arrays = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    # Kernels lose their names in the export, but keep their order.
    kernels = [node.input[1] for node in graph.node if node.op_type == "Conv"]
    unnamed = [arrays[name] for name in kernels if not name.endswith(".weight")]
    layers = [(name, m) for name, m in network.named_modules() if isinstance(m, Convolution)]
    for (name, _), kernel in zip(layers, unnamed, strict=False):
        arrays[f"{name}.matrix"] = kernel.permute(0, 2, 3, 1).flatten(1)
    state = network.state_dict()
    required_names = (
        name for name in state if "counter." not in name and state[name].is_floating_point()
    )
    if any(
        name not in arrays or arrays[name].shape != state[name].shape for name in required_names
    ):
        raise InputError(f"{path}: not a float.onnx that train_voice_network.py wrote")
    network.load_state_dict(arrays, strict=False)
