"""Tokenizing a few texts without building a tokenizer of 256,000 pieces, which takes a second and 300 MB."""

import gc
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json
from tokenizers import Tokenizer

_BYTES = [f"<0x{value:02X}>" for value in range(256)]  # They spell the characters that no piece has.


class Pieces:
    """A byte-pair tokenizer.json, of which each call builds the part that its texts can use.

    Pieces and merges are held only as their hashes, which are valid in this process alone.
    """

    def __init__(self, spec: dict[str, Any]) -> None:
        vocabulary, merges = spec["model"]["vocab"], spec["model"]["merges"]
        self._pieces = _hashes(vocabulary)
        self._merges = _hashes(merges if isinstance(merges[0], str) else map(" ".join, merges))
        self._numbers = np.fromiter(vocabulary.values(), np.int32)
        self._longest, self._padding = max(map(len, vocabulary)), vocabulary["<pad>"]
        self._rest = json.dumps(spec | {"model": spec["model"] | {"vocab": {}, "merges": []}})

    def __call__(self, texts: Sequence[str], length: int) -> list[list[int]]:
        """Each text's tokens, cut or padded to `length`."""
        spec, normalise = json.loads(self._rest), Tokenizer.from_str(self._rest).normalizer.normalize_str
        parts = {
            text[start : start + size + 1]
            for text in map(normalise, texts)
            for start in range(len(text))
            for size in range(self._longest)
        }
        pieces = _found(self._pieces, [*parts, *_BYTES, *(token["content"] for token in spec["added_tokens"])])
        usable = parts.intersection(pieces.values())
        halves = [f"{piece[:cut]} {piece[cut:]}" for piece in usable for cut in range(1, len(piece))]
        spec["model"]["vocab"] = {piece: int(self._numbers[place]) for place, piece in pieces.items()}
        spec["model"]["merges"] = list(_found(self._merges, halves).values())
        tokenizer = Tokenizer.from_str(json.dumps(spec))
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(pad_id=self._padding, length=length)
        return [tokenizer.encode(text).ids for text in texts]


@lru_cache(maxsize=4)
def read_pieces(folder: Path, identity: str) -> Pieces | None:
    """None unless the tokenizer is Gemma's, as SigLIP 2's is. `identity` must change with the files."""
    settings = from_json((folder / "tokenizer_config.json").read_bytes())
    if not str(settings.get("tokenizer_class")).startswith("GemmaTokenizer"):
        return None
    with _no_collections():
        return Pieces(from_json((folder / "tokenizer.json").read_bytes(), cache_strings=False))


def _hashes(texts: Iterable[str]) -> np.ndarray:
    # A text's own hash is of its bytes in memory, which are the same for "ag" and "条".
    return np.fromiter(map(hash, map(str.encode, texts)), np.int64)


def _found(hashes: np.ndarray, candidates: Sequence[str]) -> dict[int, str]:
    """The candidates that are among the hashed texts, by their places there and in that order."""
    by_hash = dict(zip(_hashes(candidates).tolist(), candidates, strict=True))
    return {int(place): by_hash[int(hashes[place])] for place in np.flatnonzero(np.isin(hashes, list(by_hash)))}


@contextmanager
def _no_collections() -> Iterator[None]:
    """Half a million new lists would have the garbage collector go through the whole process many times."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
