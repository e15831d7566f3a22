"""The `parameters` of a sweep file, with the meaning that Weights & Biases gives them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from random import Random
from typing import Any

from pf_lightning.core.errors import InputError, first_line

Name = tuple[str, ...]
"""A parameter's keys, from the outermost; there are several for a nested one."""
Point = dict[Name, Any]
Space = dict[Name, dict[str, Any]]

_Numbers = Mapping[str, float]
_DEFAULTS = {"mu": 0.0, "sigma": 1.0, "a": 1.0, "b": 1.0, "q": 1.0}
_CONTINUOUS: dict[str, Callable[[Random, _Numbers], float]] = {
    "uniform": lambda random, n: random.uniform(n["min"], n["max"]),
    "log_uniform": lambda random, n: math.exp(random.uniform(n["min"], n["max"])),
    "log_uniform_values": lambda random, n: math.exp(random.uniform(math.log(n["min"]), math.log(n["max"]))),
    "inv_log_uniform": lambda random, n: math.exp(-random.uniform(n["min"], n["max"])),
    "inv_log_uniform_values": lambda random, n: math.exp(-random.uniform(-math.log(n["max"]), -math.log(n["min"]))),
    "normal": lambda random, n: random.gauss(n["mu"], n["sigma"]),
    "log_normal": lambda random, n: random.lognormvariate(n["mu"], n["sigma"]),
    "beta": lambda random, n: random.betavariate(n["a"], n["b"]),
}
_KEYS = {"distribution", "value", "values", "probabilities", "min", "max", *_DEFAULTS}


def read_space(parameters: Any, outer: Name = ()) -> Space:
    """Each parameter's checked settings, with its distribution named."""
    if not isinstance(parameters, dict) or not parameters:
        raise InputError(f"{'.'.join((*outer, 'parameters'))} must name at least one option of fit")
    space: Space = {}
    for key, settings in parameters.items():
        name = (*outer, str(key))
        if isinstance(settings, dict) and "parameters" in settings:
            space |= read_space(settings["parameters"], name)
            continue
        try:
            space[name] = _checked(settings)
        except KeyError as error:
            raise InputError(f"parameter {'.'.join(name)} needs {error}") from error
        except (TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"parameter {'.'.join(name)}: {first_line(error)}") from error
    return space


def grid_points(space: Space) -> Iterator[Point]:
    axes = [_axis(name, settings) for name, settings in space.items()]
    return (dict(zip(space, values, strict=True)) for values in product(*axes))


def random_points(space: Space, count: int) -> Iterator[Point]:
    """The same draws every time, so that a rerun finds its trials and a larger count only adds to them."""
    for number in range(count):
        yield {name: _draw(settings, Random(repr((number, name)))) for name, settings in space.items()}


def nested(point: Point) -> dict[str, Any]:
    """The point as an agent receives it."""
    tree: dict[str, Any] = {}
    for (*outer, last), value in point.items():
        branch = tree
        for key in outer:
            branch = branch.setdefault(key, {})
        branch[last] = value
    return tree


def _checked(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict) or not given:
        raise ValueError("give `value`, `values`, or `min` and `max`")
    if unknown := given.keys() - _KEYS:
        raise ValueError(f"unknown setting {', '.join(sorted(map(str, unknown)))}")
    settings = dict(given)
    if "value" in given or "values" in given:
        values = given["values"] if "values" in given else [given["value"]]
        if not isinstance(values, list) or not values:
            raise ValueError("`values` must be a list that is not empty")
        settings |= {"values": values, "distribution": "categorical"}
    else:
        whole = isinstance(given.get("min"), int) and isinstance(given.get("max"), int)
        settings.setdefault("distribution", "int_uniform" if whole else "uniform")
        # YAML reads 1e-5 as text.
        settings |= _DEFAULTS | {key: float(given[key]) for key in given.keys() & {"min", "max", *_DEFAULTS}}
        if settings.get("min", -math.inf) > settings.get("max", math.inf):
            raise ValueError("`min` is above `max`")
        if str(settings["distribution"]).endswith("_values") and settings["min"] <= 0:
            raise ValueError(f"`min` must be above 0 for {settings['distribution']}")
    _draw(settings, Random(0))
    return settings


def _draw(settings: dict[str, Any], random: Random) -> Any:
    distribution = str(settings["distribution"])
    if distribution in ("categorical", "constant"):
        return random.choices(settings["values"], settings.get("probabilities"))[0]
    if distribution == "int_uniform":
        return random.randint(int(settings["min"]), int(settings["max"]))
    if distribution.removeprefix("q_") not in _CONTINUOUS:
        raise ValueError(f"unknown distribution {distribution!r}")
    value = _CONTINUOUS[distribution.removeprefix("q_")](random, settings)
    return _quantised(value, settings["q"]) if distribution.startswith("q_") else value


def _axis(name: Name, settings: dict[str, Any]) -> Sequence[Any]:
    if settings["distribution"] == "categorical":
        return list(settings["values"])
    if settings["distribution"] in ("int_uniform", "q_uniform"):
        q = settings["q"]
        return [_quantised(n * q, q) for n in range(round(settings["min"] / q), round(settings["max"] / q) + 1)]
    raise InputError(f"parameter {'.'.join(name)}: a grid cannot list a continuous range; give `values`")


def _quantised(value: float, q: float) -> float:
    """An int where `q` is whole, since an option such as the window's k takes no float."""
    return round(value / q) * int(q) if q.is_integer() else float(f"{round(value / q) * q:.12g}")
