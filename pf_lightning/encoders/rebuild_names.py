"""`make names`: embed the shipped vocabulary under the default model, so that a first start need not."""

import json

import torch
from safetensors.torch import save

from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.encoders.hardware import CPU
from pf_lightning.encoders.names import SHIPPED_VECTORS, NameVectors
from pf_lightning.encoders.siglip import SiglipEncoder
from pf_lightning.files.atomic import write_file

if __name__ == "__main__":
    names, texts = NameVectors(SiglipEncoder(), CPU, torch.float32), list(map(food_key, shipped_food_list().main_names))
    vectors = {"vectors": names.compute(texts).half()}
    write_file(SHIPPED_VECTORS, save(vectors, {"names": json.dumps([names.reader, texts])}))
