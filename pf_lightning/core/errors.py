"""Errors whose message is written for the user; the command line prints them without a traceback."""


class InputError(ValueError):
    """A file or setting cannot be used. The message names the cause, one line a problem.

    It names a setting as a config does, in backticks: `data.root`. The command line turns that into its flag.
    """


class TrainingError(RuntimeError):
    """The self-supervised update broke one person's encoder."""


def underlying(error: BaseException, where: str) -> InputError:
    """The InputError that a library wrapped in `error`, or else `error` as one."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, InputError):
        cause = cause.__cause__ or cause.__context__
    return cause or InputError(f"{where}: {first_line(error)}")


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit inside a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
