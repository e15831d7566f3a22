"""Time and memory with a community of 1,000 people, 300,000 records and 2,000 foods. Its features are generated."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.measuring import measure, median_seconds, now
from pf_lightning import Community, Personalizer
from pf_lightning.core.tally import Contribution, point_of
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.files.terminal import print_table
from pf_lightning.personalizer import Embedding

PEOPLE, RECORDS, FOODS, FOODS_A_PERSON, DIM = 1000, 300, 2000, 45, 768
FEW = 12
NAMES = shipped_food_list().main_names[:FOODS]
CENTRES = torch.randn(FOODS, DIM, generator=torch.Generator().manual_seed(0))


def meals_of(person: int, views: int = 1) -> tuple[torch.Tensor, list[str]]:
    """(records, views, dim) features, and their labels."""
    generator = torch.Generator().manual_seed(1 + person)
    usual = torch.randperm(FOODS, generator=generator)[:FOODS_A_PERSON]
    eaten = usual[torch.randint(FOODS_A_PERSON, (RECORDS,), generator=generator)]
    features = F.normalize(CENTRES[eaten, None] + torch.randn(RECORDS, views, DIM, generator=generator), dim=2)
    return features, [NAMES[food] for food in eaten.tolist()]


def write(path: Path, people: int) -> None:
    community, given = Community(), {}
    for person in range(people):
        features, labels = meals_of(person)
        given[str(person)] = Contribution(np.array(list(map(point_of, features))), [(label,) for label in labels])
    community._replace(given)  # The public ways in would need 300,000 photos.
    community.save(path)


def serve(path: str) -> list[float]:
    started = now()
    community = Community.load(path)
    loading = now() - started
    me = Personalizer(community=community, contributor=0)
    features, labels = meals_of(0, 1 + me.embedder.encoder.regions)
    photos = [Embedding.of(me.embedder, own) for own in features]
    for photo, label in zip(photos, labels, strict=True):
        me.learn(photo, label)
    state = me.to_bytes()
    others = (Personalizer.load(state, community=community, contributor=person) for person in range(1, FEW))
    return [
        loading,
        median_seconds(me.predict, photos[:50]),
        median_seconds(lambda other: other.predict(photos[0]), others),
        median_seconds(lambda person: community.add(person, state), range(10)),
        median_seconds(community.remove, range(10)),
    ]


if __name__ == "__main__" and sys.argv[1:]:
    print(*serve(sys.argv[1]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for people in (FEW, PEOPLE):
            write(file := Path(folder, "community.pfc"), people)
            served = measure("benchmarks.community_speed", file)
            work = [
                "`Community.load`, with the encoder",
                "`predict`",
                "a person's first `predict`",
                "`add`",
                "`remove`",
            ]
            rows = [[name, f"{1000 * seconds:.1f} ms"] for name, seconds in zip(work, served.numbers, strict=True)]
            rows += [["peak memory", f"{served.gigabytes:.2f} GB"], ["the file", f"{file.stat().st_size / 1e6:.0f} MB"]]
            print_table([f"{people:,} people", "cost"], rows)
