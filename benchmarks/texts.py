"""Sentence vectors of Debian's package descriptions, by all-MiniLM-L6-v2 (Apache 2.0, Nils Reimers).

The descriptions, their sections and their translations are by Debian's maintainers and translators. The word vectors
are DistilBERT's (Apache 2.0, Hugging Face).
"""

import subprocess
from email.parser import HeaderParser
from functools import cache

import numpy as np
from data import CACHE, split, split_groups

MODEL, WORD_MODEL = "Xenova/all-MiniLM-L6-v2", "distilbert/distilbert-base-uncased"
UNUSED_TOKENS = 999  # its vocabulary starts with reserved ones, which it never learnt
ENGLISH, TRANSLATED = 6000, 300
TOKENS = 48  # a description's title and its first sentence or two
LANGUAGES = ("de", "ru")


def _records(pattern: str) -> list:
    """The entries of apt's lists, which are fetched into the cache so that the system's own stay as they are."""
    lists = (CACHE / "apt-lists").resolve()
    if not lists.exists():
        (lists / "partial").mkdir(parents=True)
        options = f"Dir::State::Lists={lists}", f"Dir::Cache={lists}", f"Acquire::Languages=en,{','.join(LANGUAGES)}"
        subprocess.run(["apt-get", "update", "-qq", *(f"-o{option}" for option in options)], check=True)
    largest = max(lists.glob(pattern), key=lambda path: path.stat().st_size)
    listed = subprocess.check_output(["/usr/lib/apt/apt-helper", "cat-file", largest], text=True)
    return [HeaderParser().parsestr(entry) for entry in listed.strip().split("\n\n")]


def _vectors(sentences: list[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=TOKENS)
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    tokens = [encoded.ids for encoded in tokenizer.compile().encode_batch(sentences)]
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(tokens), 384), np.float32)
    alike = (np.flatnonzero(lengths == length) for length in np.unique(lengths))  # so that none needs padding
    for rows in (batch for same in alike for batch in np.array_split(same, 1 + len(same) // 32)):
        ids = np.array([tokens[row] for row in rows])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors[rows] = session.run(None, given)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@cache
def descriptions(count: int = ENGLISH) -> dict[str, np.ndarray]:
    """`vectors` in apt's order, with each one's `section` and `source` package, and vectors for each of LANGUAGES."""
    cached = CACHE / f"descriptions-{count}.npz"
    if not cached.exists():
        packages = _records("*_main_binary-*_Packages*")
        names = [(package["Source"] or package["Package"]).split()[0] for package in packages]
        sources = np.unique(names, return_inverse=True)[1]
        chosen = split_groups(sources, count, 0, seed=0)[0]
        english = {entry["Description-md5"]: entry["Description-en"] for entry in _records("*_Translation-en*")}
        made = {
            "vectors": _vectors([english[packages[at]["Description-md5"]] for at in chosen]),
            "section": np.array([packages[at]["Section"] for at in chosen]),
            "source": sources[chosen],
        }
        for language in LANGUAGES:
            lines = [entry[f"Description-{language}"] for entry in _records(f"*_Translation-{language}*")]
            made[language] = _vectors(np.random.default_rng(0).choice(lines, TRANSLATED, replace=False).tolist())
        np.savez(cached, **made)
    return dict(np.load(cached))


def split_descriptions(train: int, test: int) -> tuple[np.ndarray, np.ndarray]:
    """The vectors of whole source packages, and those of others. One source's descriptions are often near copies."""
    made = descriptions(train + test)
    return tuple(made["vectors"][rows] for rows in split_groups(made["source"], train, test, 0))


def split_words(train: int, test: int) -> tuple[np.ndarray, np.ndarray]:
    """768 values for each word and word piece."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(WORD_MODEL, "model.safetensors"))
    return split(weights["distilbert.embeddings.word_embeddings.weight"][UNUSED_TOKENS:], train, test, 0)
