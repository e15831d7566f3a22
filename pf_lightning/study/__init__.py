"""Many people's meals in one SQLite file, and the page on which someone checks their foods."""

from pf_lightning.study.adding import Added
from pf_lightning.study.meals import Conflict, StudyMeal
from pf_lightning.study.review import Progress, Review
from pf_lightning.study.study import Study

__all__ = ["Added", "Conflict", "Progress", "Review", "Study", "StudyMeal"]
