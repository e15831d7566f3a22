from pf_lightning.data import diary
from pf_lightning.data.options import DataOptions


def read_diary(path, **options):
    return diary.read_diary(DataOptions(path, **options))
