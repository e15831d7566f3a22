"""Predict and learn for an application, with no Trainer."""

from pf_lightning.personalizer.community import Community
from pf_lightning.personalizer.embedding import Embedding
from pf_lightning.personalizer.person import Personalizer
from pf_lightning.personalizer.records import LearntRecord
from pf_lightning.personalizer.suggestions import Suggestion, Suggestions

__all__ = ["Community", "Embedding", "LearntRecord", "Personalizer", "Suggestion", "Suggestions"]
