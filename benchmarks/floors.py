"""The published networks alone, on ready tensors, under other people's runtimes. None of our code is timed.

python -m benchmarks.floors resnet|siglip      prints the fastest runtime's seconds a photo, and its name
python -m benchmarks.floors training           the same for ResNet-50 forward and backward
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from benchmarks.measuring import median_seconds
from pf_lightning.encoders.hardware import compute_dtype

# Both runtimes would otherwise report their use to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CORES = torch.get_num_threads()
HELD_TO_AVX2 = "ONEDNN_MAX_CPU_ISA" in os.environ
BF16 = compute_dtype("auto", torch.device(DEVICE)) == torch.bfloat16
Runs = Iterator[tuple[str, Callable[[Tensor], object]]]


class Pooled(nn.Module):
    def __init__(self) -> None:
        from transformers import SiglipVisionModel

        super().__init__()
        self.model = SiglipVisionModel.from_pretrained("google/siglip2-base-patch16-224")

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images).pooler_output


def resnet() -> nn.Module:
    return fuse(timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0).eval())


def with_torch(network: nn.Module, training: bool = False) -> Runs:
    dtype = torch.bfloat16 if BF16 else torch.float32
    network = network.to(DEVICE, dtype, memory_format=torch.channels_last)

    def run(images: Tensor) -> None:
        for chunk in images.to(DEVICE, dtype, memory_format=torch.channels_last).split(64 if DEVICE == "cuda" else 16):
            with torch.set_grad_enabled(training):
                total = network(chunk).sum()
            if training:
                total.backward()

    yield f"torch {'bf16' if BF16 else 'fp32'}", run


def with_openvino(model: Path) -> Runs:
    import openvino

    hints = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": CORES}
    compiled = openvino.Core().compile_model(model, "CPU", hints)
    queue = openvino.AsyncInferQueue(compiled)

    def run(images: Tensor) -> None:
        for image in images.split(1):
            queue.start_async(image.numpy())
        queue.wait_all()

    yield f"OpenVINO {compiled.get_property('INFERENCE_PRECISION_HINT').get_type_name()}", run


def with_onnx_runtime(model: Path, also_int8: bool) -> Runs:
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    files = {"fp32": model}
    if also_int8:  # In int8, these layers ruin the features.
        kept = [node.name for node in onnx.load(model).graph.node if "/fc2/" in node.name or "/head/" in node.name]
        quantize_dynamic(model, files.setdefault("int8", model.with_stem("int8")), ["MatMul"], nodes_to_exclude=kept)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for precision, file in files.items():
        session = onnxruntime.InferenceSession(file, options)

        def run(images: Tensor, session: onnxruntime.InferenceSession = session) -> None:
            with ThreadPoolExecutor(CORES) as pool:
                list(pool.map(lambda image: session.run(None, {"images": image.numpy()}), images.split(1)))

        yield f"ONNX Runtime {precision}", run


def runtimes(name: str, scratch: Path) -> Runs:
    network = (Pooled() if name == "siglip" else resnet()).eval()
    if name != "training" and DEVICE == "cpu":
        model = scratch / "model.onnx"
        torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), model, input_names=["images"], dynamo=False)
        yield from with_openvino(model)
        if not HELD_TO_AVX2:  # It has no switch for that.
            yield from with_onnx_runtime(model, also_int8=name == "siglip")
    yield from with_torch(network, training=name == "training")


def main(name: str) -> None:
    images = torch.randn(64 if DEVICE == "cuda" else 16, 3, 224, 224)
    with tempfile.TemporaryDirectory() as scratch:
        times = {runtime: median_seconds(run, [images] * 4) for runtime, run in runtimes(name, Path(scratch))}
    print(*(f"{runtime}: {seconds / len(images):.4f}" for runtime, seconds in times.items()), sep="\n")
    fastest = min(times, key=times.__getitem__)
    print(times[fastest] / len(images), fastest)


if __name__ == "__main__":
    main(sys.argv[1])
