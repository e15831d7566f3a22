"""`python -m benchmarks.plain_loop PHOTO ...` embeds photos with SigLIP 2 as transformers' manual does, and no more."""

import sys

import torch
from PIL import Image
from transformers import AutoImageProcessor, SiglipVisionModel

NAME = "google/siglip2-base-patch16-224"

if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    fetched = len(sys.argv) > 1  # A run with no photo fetches the files, so that a timed one waits for no network.
    processor = AutoImageProcessor.from_pretrained(NAME, local_files_only=fetched)
    model = SiglipVisionModel.from_pretrained(NAME, local_files_only=fetched).to(device)  # type: ignore[arg-type]
    with torch.no_grad():
        for path in sys.argv[1:]:
            model(**processor(images=Image.open(path).convert("RGB"), return_tensors="pt").to(device))
