"""Stored formats: a schema, and the migrations that lead to it from every released version."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.atomic import write_json

Content = dict[str, Any]


@dataclass(frozen=True)
class Format[T]:
    """The one reader and writer of a kind of stored content.

    Attributes:
        name: What errors call it.
        schema: A dataclass with the fields of the current version.
        migrations: The first changes content of version 1 into version 2, in place, and so on.
        key: The entry that holds the version.
        first_unnumbered: Content without that entry is of version 1.
    """

    name: str
    schema: type[T]
    migrations: Sequence[Callable[[Content], object]] = ()
    key: str = "format"
    first_unnumbered: bool = False

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def dump(self, value: T, mode: Literal["json", "python"] = "json") -> Content:
        return {self.key: self.version, **self._adapter.dump_python(value, mode=mode, by_alias=True)}

    def read(self, content: Any, source: object) -> T:
        """`content` may be of any version, and is changed. `source` stands for it in errors."""
        try:
            version = content.get(self.key, 1) if self.first_unnumbered else content[self.key]
            if version in range(1, self.version + 1):
                for migrate in self.migrations[version - 1 :]:
                    migrate(content)
                return self._adapter.validate_python(content)
        except ValidationError as error:
            problem = error.errors()[0]
            raise self.damaged(
                source, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self.damaged(source, first_line(error)) from error
        raise InputError(
            f"{source}: the {self.name} has format version {version!r}, and this release reads up to {self.version}. "
            "Upgrade pf_lightning"
        )

    def save(self, path: Path, value: T) -> None:
        write_json(path, self.dump(value))

    def load(self, path: Path) -> T:
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: cannot read the {self.name}: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise self.damaged(path, first_line(error)) from error
        return self.read(content, path)

    def damaged(self, source: object, cause: str) -> InputError:
        return InputError(f"{source}: damaged, or no {self.name} ({cause})")

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.schema)
