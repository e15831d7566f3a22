"""Objects that everyone shares."""

from typing import Any, Self


class Uncopied:
    """Large and never changed, so a deep copy of whatever holds one holds the same one."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
