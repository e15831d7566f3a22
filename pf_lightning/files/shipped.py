"""Finding the configs that ship with the package."""

from pathlib import Path

from pf_lightning.core.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout keeps them beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def find_config(name: str | Path) -> Path:
    """The file `name` if it exists, else the shipped config given as `NAME`, `NAME.yaml` or `configs/NAME.yaml`."""
    if Path(name).is_file():
        return Path(name)
    stem = Path(name).as_posix().removeprefix("configs/").removesuffix(".yaml")
    if (CONFIGS / f"{stem}.yaml").is_file():
        return CONFIGS / f"{stem}.yaml"
    shipped = sorted(path.relative_to(CONFIGS).with_suffix("").as_posix() for path in CONFIGS.rglob("*.yaml"))
    raise InputError(f"{name}: no such config file. Shipped configs: {', '.join(shipped)}")
