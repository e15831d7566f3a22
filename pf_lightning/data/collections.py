"""Photo collections: Food-101, VFN, ISIA Food-500, or any tree with one folder a class."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import PhotoFile
from pf_lightning.data.inspection import Inspected, inspect_photos, readable
from pf_lightning.data.photos import PHOTO_SUFFIXES
from pf_lightning.data.problems import Problems

_JUNK_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")  # left by macOS archives, Synology and Windows
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "evaluation"}


def list_photos(folder: str | Path) -> list[Path]:
    """Every photo file in `folder` and below, sorted. Hidden files and those of other kinds are left out."""
    return list(_walk(_existing(folder), frozenset()))


def list_other_files(folder: str | Path) -> list[Path]:
    """The files of other kinds, which `list_photos` leaves out."""
    return list(_walk(_existing(folder), frozenset(), photos=False))


def list_collection(folder: str | Path) -> dict[str, list[Path]]:
    """Each class's photo files, sorted. Folders that spell one food differently are one class."""
    root = _class_root(_existing(folder))
    names = _vfn_names(root)
    spellings: dict[str, str] = {}
    classes: dict[str, list[Path]] = {}
    for child in _folders(root):
        if photos := list(_walk(child, frozenset({root.resolve()}))):
            name = names.get(child.name, child.name).strip()
            if not food_key(name):
                raise InputError(f"{child}: a class's folder needs a name")
            classes.setdefault(spellings.setdefault(food_key(name), name), []).extend(photos)
    if not classes:
        raise InputError(f"{folder}: no photos in class folders. Expected one folder a class, as in pizza/1.jpg")
    if spellings.keys() <= _SPLITS:
        raise InputError(f"{folder}: its folders ({', '.join(classes)}) are splits, not classes. Give one of them")
    return dict(sorted(classes.items()))


def read_collection(
    folder: str | Path,
    skip_bad_photos: bool = False,
    inspect: Callable[[list[Path]], Inspected] = inspect_photos,
    problems: Problems | None = None,
) -> dict[str, list[PhotoFile]]:
    """`list_collection` with every photo checked. A class that is left with no photo is left out."""
    classes = list_collection(folder)
    photos = readable(inspect([path for paths in classes.values() for path in paths]), skip_bad_photos, problems)
    return {name: kept for name, paths in classes.items() if (kept := [photos[p] for p in paths if p in photos])}


def _existing(folder: str | Path) -> Path:
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"{folder}: {'not a folder' if path.exists() else 'no such folder'}")
    return path


def _children(folder: Path) -> list[Path]:
    try:
        visible = (path for path in folder.iterdir() if not path.name.startswith((".", *_JUNK_FOLDERS)))
        return sorted(visible, key=lambda path: path.name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror})") from error


def _is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def _folders(folder: Path) -> list[Path]:
    return [path for path in _children(folder) if not _is_photo(path) and path.is_dir()]


def _walk(folder: Path, above: frozenset[Path], photos: bool = True) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    for path in _children(folder):
        if path.is_dir():
            yield from _walk(path, above | {real}, photos)
        elif _is_photo(path) == photos:
            yield path


def _holds_only_folders(folder: Path) -> bool:
    return bool(_folders(folder)) and not any(map(_is_photo, _children(folder)))


def _images_folder(folder: Path) -> Path | None:
    """A data set's `images`, as opposed to a class of that name, which has no class folders inside."""
    return next((path for path in _folders(folder) if path.name.lower() == "images" and _folders(path)), None)


def _class_root(folder: Path) -> Path:
    """The folder that holds the classes, from a data set's own folder or the one it was unpacked into."""
    if images := _images_folder(folder):
        return images
    children = _folders(folder)
    data_sets = [images for child in children if (images := _images_folder(child))]
    if len(data_sets) > 1:
        names = ", ".join(images.parent.name for images in data_sets)
        raise InputError(f"{folder}: holds several collections ({names}). Give one of them")
    if data_sets:
        return data_sets[0]
    wraps_one_tree = len(children) == 1 and _holds_only_folders(children[0]) and not children[0].is_symlink()
    return _class_root(children[0]) if wraps_one_tree else folder


def _vfn_names(root: Path) -> dict[str, str]:
    """VFN numbers its class folders, and names them in a file of `<id> <name>` lines."""
    path = root.resolve().parent / "Meta" / "category_ids.txt"
    if not path.is_file():
        return {}
    try:
        lines = [line.split(maxsplit=1) for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    return {line[0]: line[1] for line in lines if len(line) == 2}
