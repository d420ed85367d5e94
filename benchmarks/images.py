"""Image vectors of Fashion, by timm's ResNet-18 (Apache 2.0, Ross Wightman), and small patches of the same images."""

from typing import Any

import numpy as np
from data import CACHE, fashion, split

MODEL = "timm/resnet18.a1_in1k"
SIDE, BATCH = 96, 250  # the images are enlarged to this many pixels
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the colours that the model was trained on
PATCH = 6


def _resnet(weights: dict[str, Any], images: Any) -> Any:
    """The 512 values before its classifier."""
    import jax

    def layer(x: Any, convolution: str, norm: str, stride: int = 1) -> Any:
        kernel = weights[f"{convolution}.weight"]
        padding = [(kernel.shape[-1] // 2,) * 2] * 2
        x = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=("NHWC", "OIHW", "NHWC"))
        x = (x - weights[f"{norm}.running_mean"]) / (weights[f"{norm}.running_var"] + 1e-5) ** 0.5
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = jax.image.resize(images.reshape(-1, 28, 28, 1), (len(images), SIDE, SIDE, 1), "bilinear")
    x = layer((x - np.array(MEAN)) / np.array(DEVIATION), "conv1", "bn1", 2).clip(min=0)
    x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), [(0, 0), (1, 1), (1, 1), (0, 0)])
    for block in (f"layer{stage}.{at}" for stage in range(1, 5) for at in range(2)):
        shrinks = f"{block}.downsample.0.weight" in weights
        inner = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks).clip(min=0)
        around = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = (around + layer(inner, f"{block}.conv2", f"{block}.bn2")).clip(min=0)
    return x.mean(axis=(1, 2))


def resnet_vectors(count: int) -> np.ndarray:
    if not (cached := CACHE / f"resnet-{count}.npy").exists():
        import jax
        from huggingface_hub import hf_hub_download
        from safetensors.flax import load_file

        weights, images = load_file(hf_hub_download(MODEL, "model.safetensors")), fashion()[0][:count]
        run, batches = jax.jit(_resnet), np.array_split(images, -(-len(images) // BATCH))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(cached, np.vstack([run(weights, batch) for batch in batches]))
    return np.load(cached)


def split_vectors(train: int, test: int) -> tuple[np.ndarray, np.ndarray]:
    return split(resnet_vectors(train + test), train, test, 0)


def patches(count: int) -> np.ndarray:
    """Random squares of pixels, in the order of their images. About an eighth are blank."""
    every = np.lib.stride_tricks.sliding_window_view(fashion()[0].reshape(-1, 28, 28), (PATCH, PATCH), (1, 2))
    drawn = np.sort(np.random.default_rng(0).choice(np.prod(every.shape[:3]), count, replace=False))
    return every[np.unravel_index(drawn, every.shape[:3])].reshape(count, -1)
