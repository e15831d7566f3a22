"""What a saved state or a run's folder, which may be someone else's, can choose when it is opened."""

import inspect
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pf_lightning import classifiers, encoders

Spec = dict[str, Any]
"""A `class_path` and its `init_args`."""

_OWN_CLASSES = {
    f"{package.__name__}.{name}": member
    for package, base in ((encoders, encoders.Encoder), (classifiers, classifiers.Classifier))
    for name in package.__all__
    if isinstance(member := getattr(package, name), type) and issubclass(member, base)
}
_MODEL_NAMES: dict[type, re.Pattern[str]] = {
    encoders.TimmEncoder: re.compile(r"(timm/)?\w+(\.[\w-]+)?", re.ASCII),
    encoders.SiglipEncoder: re.compile(r"google/siglip[\w-]*", re.ASCII),
}
_MAX_IMAGE_SIZE = 1024


def for_saving(spec: Spec) -> Spec:
    """The spec with only the names of its files, and without a plug-in's arguments, which may be anything."""
    if spec["class_path"] not in _OWN_CLASSES:
        return {"class_path": spec["class_path"], "init_args": {}}
    arguments = {key: for_saving(value) if _is_spec(value) else value for key, value in _arguments(spec).items()}
    if isinstance(weights := arguments.get("weights"), str):
        arguments["weights"] = Path(weights).name
    return {"class_path": spec["class_path"], "init_args": arguments}


def needed_from_caller(spec: object) -> str | None:
    """The first thing in a state's spec that only the caller may choose, or None if it is safe to build."""
    if not isinstance(spec, dict) or not _is_spec(spec):
        return "a part that it does not describe"
    if (own := _OWN_CLASSES.get(spec["class_path"])) is None:
        return f"the class {spec['class_path']}, which is not one of this package's"
    parameters = inspect.signature(own).parameters
    for key, value in _arguments(spec).items():
        if key not in parameters:
            return f"the setting {key}, which {own.__name__} does not have"
        if _is_spec(value):
            if needed := needed_from_caller(value):
                return needed
        elif not _is_harmless(own, parameters[key], value):
            return f"the weights file {value}" if key == "weights" else f"the {key} {value!r}"
    return None


def foreign_class(spec: Any) -> str | None:
    """The first part of a spec that could import something other than this package's classes, if there is one."""
    if spec is None:
        return None
    if not _is_spec(spec):
        return repr(spec)
    if (own := _OWN_CLASSES.get(spec["class_path"])) is None:
        return str(spec["class_path"])
    parameters = inspect.signature(own).parameters
    for key, value in _arguments(spec).items():
        if key not in parameters:
            return f"{own.__name__}.{key}"
        kinds = (parameters[key].annotation, *get_args(parameters[key].annotation))
        if (classifiers.Classifier in kinds or encoders.Encoder in kinds) and (foreign := foreign_class(value)):
            return foreign
    return None


def _is_harmless(own: type, parameter: inspect.Parameter, value: object) -> bool:
    if parameter.name == "name":
        ordinary = _MODEL_NAMES.get(own)
        return bool(isinstance(value, str) and ordinary and ordinary.fullmatch(value)) and not Path(str(value)).exists()
    if value is None:
        return True
    if parameter.name == "image_size":
        return isinstance(value, int) and 0 < value <= _MAX_IMAGE_SIZE
    if get_origin(parameter.annotation) is Literal:
        return isinstance(value, str) and value.isalnum()
    if parameter.annotation == dict[str, float] | None:
        return isinstance(value, dict) and all(isinstance(number, int | float) for number in value.values())
    return parameter.name != "weights" and isinstance(value, int | float)


def _is_spec(value: object) -> bool:
    return (
        isinstance(value, dict)
        and value.keys() <= {"class_path", "init_args"}
        and isinstance(value.get("class_path"), str)
        and isinstance(value.get("init_args", {}), dict)
    )


def _arguments(spec: Spec) -> dict[str, Any]:
    return spec.get("init_args", {})
