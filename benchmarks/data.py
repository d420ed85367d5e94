"""The two data sets of the benchmarks, read from their Debian packages.

Speech: `asterisk-core-sounds-{en,es,fr,it,ru}-wav` (CC BY-SA 3.0 and CC BY 3.0, Digium and the voice artists).
Fashion: `dataset-fashion-mnist` (MIT, Zalando Research: Xiao, Rasul and Vollgraf, 2017).
"""

import gzip
import os
import wave
from pathlib import Path

import numpy as np

CACHE = Path(os.environ.get("EIGENSERVE_BENCH_CACHE", Path(__file__).parent / ".cache"))
SOUNDS = Path("/usr/share/asterisk/sounds")
FASHION = Path("/usr/share/datasets/fashion-mnist")
RATE, WINDOW, FFT, BANDS = 8000, 200, 256, 40


def _mel_filters() -> np.ndarray:
    top = 2595 * np.log10(1 + RATE / 2 / 700)
    edges = 700 * (10 ** (np.linspace(0, top, BANDS + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(FFT, 1 / RATE)
    return np.stack([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(BANDS)], axis=1)


def _sound_files() -> list[Path]:
    files = sorted({path.resolve() for path in SOUNDS.glob("*_*_*/**/*.wav")})
    if not files:
        raise SystemExit("apt-get install asterisk-core-sounds-{en,es,fr,it,ru}-wav")
    return files


def _frames(path: Path, hop_ms: int, filters: np.ndarray) -> np.ndarray:
    with wave.open(str(path)) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768
    if len(samples) < WINDOW:
        return np.empty((0, BANDS), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[:: RATE * hop_ms // 1000]
    power = np.abs(np.fft.rfft(windows * np.hanning(WINDOW), FFT)) ** 2
    return np.log(power @ filters + 1e-8).astype(np.float32)


def _cached_speech(hop_ms: int) -> tuple[Path, Path]:
    """The files of the frames and of each frame's recording."""
    frames, numbers = CACHE / f"speech-{hop_ms}ms.npy", CACHE / f"speech-{hop_ms}ms-recordings.npy"
    if not numbers.exists():
        filters = _mel_filters()
        parts = [_frames(path, hop_ms, filters) for path in _sound_files()]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(frames, np.concatenate(parts))
        np.save(numbers, np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts]))
    return frames, numbers


def speech(hop_ms: int = 10) -> np.ndarray:
    """Every frame as 40 log-mel bands of a 25 ms window, in file order."""
    return np.load(_cached_speech(hop_ms)[0], mmap_mode="r")


def recordings(hop_ms: int = 10) -> np.ndarray:
    """The number of the recording that each frame of `speech` belongs to."""
    return np.load(_cached_speech(hop_ms)[1])


def split_speech(train: int, test: int, seed: int, hop_ms: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """`train` frames of whole recordings, in recording order, and up to `test` random frames of the other recordings.

    Consecutive frames overlap, so a split by frame would leave a twin of every test row among the training rows.
    """
    first, second = split_groups(recordings(hop_ms), train, test, seed)
    return np.asarray(speech(hop_ms)[first]), np.asarray(speech(hop_ms)[second])


def spliced_speech(train: int, test: int, context: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """As `split_speech`, with each frame between those before and after it, as acoustic models take them."""
    frames, around = speech(), np.arange(-context, context + 1)
    first, second = split_groups(recordings(), train, test, 0)
    return tuple(frames[(ids[:, None] + around) % len(frames)].reshape(len(ids), -1) for ids in (first, second))


def split_groups(groups: np.ndarray, train: int, test: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers: `train` of randomly drawn groups, in order, and up to `test` of other groups, shuffled."""
    random = np.random.default_rng(seed)
    turn = random.permutation(groups.max() + 1)[groups]
    first = np.sort(np.argsort(turn, kind="stable")[:train])
    others = np.flatnonzero(turn > turn[first].max(initial=-1))
    return first, random.permutation(others)[:test]


def fashion() -> tuple[np.ndarray, np.ndarray]:
    """All 70,000 images as pixels / 255, the official training rows first, and their labels."""
    if not FASHION.exists():
        raise SystemExit("apt-get install dataset-fashion-mnist")

    def read(kind: str, header: int) -> np.ndarray:
        parts = [gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes()) for part in ("train", "t10k")]
        return np.concatenate([np.frombuffer(part, np.uint8, offset=header) for part in parts])

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32) / 255, read("labels-idx1", 8)


def split(rows: np.ndarray, train: int, test: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Two disjoint random samples, for independent rows."""
    order = np.random.default_rng(seed).permutation(len(rows))
    return np.asarray(rows[order[:train]]), np.asarray(rows[order[train : train + test]])
