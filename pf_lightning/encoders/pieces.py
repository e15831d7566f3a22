"""Tokenizing a few texts without building a tokenizer of 256,000 pieces, which takes a second and 300 MB."""

import gc
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch
from pydantic_core import from_json
from tokenizers import Tokenizer

from pf_lightning.encoders.cache import FeatureCache
from pf_lightning.encoders.hardware import CPU
from pf_lightning.files.cache import read_entry, write_entry

_BYTES = [f"<0x{value:02X}>" for value in range(256)]  # They spell the characters that no piece has.


class Pieces:
    """A byte-pair tokenizer.json, of which each call builds the part that its texts can use.

    Args:
        index: What `_index_of` makes of that file.
    """

    def __init__(self, index: bytes) -> None:
        held = np.load(BytesIO(index))
        self._pieces, self._merges, self._numbers = held["pieces"], held["merges"], held["numbers"]
        self._longest, self._padding, self._rest = int(held["longest"]), int(held["padding"]), str(held["rest"])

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
    path = FeatureCache(("pieces", identity), CPU, torch.int64).path("index")
    if (index := read_entry(path)) is None:
        with _no_collections():
            index = _index_of(from_json((folder / "tokenizer.json").read_bytes(), cache_strings=False))
        write_entry(path, index)
    return Pieces(index)


def _index_of(spec: dict[str, Any]) -> bytes:
    """It holds pieces and merges only as their hashes, and so loads far sooner than the file parses."""
    vocabulary, merges = spec["model"]["vocab"], spec["model"]["merges"]
    np.savez(
        index := BytesIO(),
        pieces=_hashes(vocabulary),
        merges=_hashes(merges if isinstance(merges[0], str) else map(" ".join, merges)),
        numbers=np.fromiter(vocabulary.values(), np.int32),
        longest=max(map(len, vocabulary)),
        padding=vocabulary["<pad>"],
        rest=json.dumps(spec | {"model": spec["model"] | {"vocab": {}, "merges": []}}),
    )
    return index.getvalue()


def _hashes(texts: Iterable[str]) -> np.ndarray:
    """Of 64 bits, the same in every process, and much quicker than hashlib's."""
    return np.fromiter((crc32(text) << 32 | crc32(text[::-1]) for text in map(str.encode, texts)), np.uint64)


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
