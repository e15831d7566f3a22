"""Modules whose buffers change shape."""

from typing import Any

import torch
from torch import nn


class GrowingModule(nn.Module):
    """Loads a state dict whatever shape its buffers, or its submodules' buffers, had grown to from None or empty."""

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        for path, module in self.named_modules(prefix=prefix.removesuffix(".")):
            for name, buffer in module._buffers.items():
                saved = state_dict.get(f"{path}.{name}".lstrip("."))
                if saved is not None and (buffer is None or (buffer.shape, buffer.dtype) != (saved.shape, saved.dtype)):
                    setattr(module, name, torch.empty_like(saved, device=None if buffer is None else buffer.device))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
