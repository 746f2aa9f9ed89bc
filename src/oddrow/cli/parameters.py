"""Turns the keywords of Python's functions into a command's options, and what was typed back into those keywords."""

import functools
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from oddrow.cli import terminal
from oddrow.detector.keywords import Options, described, flag_of
from oddrow.errors import OddrowError
from oddrow.methods.registry import METHODS
from oddrow.methods.settings import Option
from oddrow.runtime.limits import limit_process

_MOST_VALUES = 200
_Command = Callable[..., None]


def option(metavar: str, text: str, *names: str) -> Any:
    """An option whose help states its own default."""
    return typer.Option(*names, metavar=metavar or None, help=text, show_default=False)


_TABLE = "A CSV, Parquet, xlsx, JSON, SQLite or DuckDB file, a folder, a pattern, a URL, or - for standard input."
File = Annotated[str, typer.Argument(metavar="FILE", help=_TABLE)]
Files = Annotated[list[str], typer.Argument(metavar="FILE...", help=f"{_TABLE} Several files make one table.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file that `oddrow scan --save` wrote.")]
Json = Annotated[bool, option("", "Print the result as JSON.", "--json")]
COLUMNS = ("label", "positive", "ignore", "roles", "entity", "time")
_COMMON = {
    "threads": Annotated[int | None, option("N", "Use at most N threads. Default: every core.")],
    "quiet": Annotated[bool | None, option("", "Print no notes or progress, only results and errors.", "--quiet")],
}


def takes(*groups: Any) -> Callable[[_Command], _Command]:
    """Give a command's ``**options`` the keywords of these classes, or of these names, that are not its own.

    Every command also gets ``--threads`` and ``--quiet``.
    """

    def decorate(command: _Command) -> _Command:
        own = {n: one for n, one in inspect.signature(command).parameters.items() if one.kind != one.VAR_KEYWORD}
        listed = (
            {group: described(Options)[group]} if isinstance(group, str) else described(group) for group in groups
        )
        added = {name: one for group in listed for name, one in group.items() if one and name not in own}

        @functools.wraps(command)
        def run(threads: int | None, quiet: bool | None, **typed: Any) -> None:
            if threads is not None:
                limit_process(threads)
            if quiet:
                terminal.silence()
            given = {name: value for name in added if (value := typed.pop(name)) not in (None, [])}
            command(**typed, **{name: _FORMS[added[name].form][1](flag_of(name), one) for name, one in given.items()})

        hints = {name: _annotation(name, one) for name, one in added.items()} | _COMMON
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [one.replace(kind=keyword) for one in own.values()]
        parameters += [inspect.Parameter(name, keyword, default=None, annotation=hint) for name, hint in hints.items()]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def _annotation(name: str, described: Option) -> Any:
    text, kind = described.help, _FORMS[described.form][0]
    if owners := {method: row.defaults[name] for method, row in METHODS.items() if name in row.defaults}:
        default = next(iter(owners.values()))
        text = f"{', '.join(owners)}: {text}" + (f" Default: {default}." if default else "")
    text += " Repeatable." if kind == list[str] else ""
    return Annotated[kind | None, option(described.metavar, text, flag_of(name))]


def number_list(flag: str, texts: list[str] | None, kind: Callable[[str], Any]) -> list[Any] | None:
    """The numbers of a repeatable option, each written as 2,4,8 or as FROM:TO:STEP."""
    if not texts:
        return None
    values = []
    for text in ",".join(texts).replace(",", " ").split():
        try:
            numbers = [kind(part) for part in text.split(":")]
        except ValueError:
            numbers = []
        if len(numbers) not in (1, 3) or not all(0 < number < math.inf for number in numbers):
            what = "whole numbers" if kind is int else "numbers"
            raise OddrowError(f"{flag} takes {what} above 0, as a list like 2,4,8 or a range like 1:50:5, not {text!r}")
        first, last, step = numbers if len(numbers) == 3 else (numbers[0], numbers[0], 0)
        count = math.floor(min((last - first) / step + 1e-9, _MOST_VALUES)) + 1 if step else 1
        values += [kind(f"{first + i * step:.15g}") if i else first for i in range(count)]
    if not 0 < len(values) <= _MOST_VALUES:
        raise OddrowError(f"{flag} takes from 1 to {_MOST_VALUES} values; a range runs upwards, as FROM:TO:STEP")
    return values


def _wholes(flag: str, texts: list[str]) -> Any:
    values = number_list(flag, texts, int) or []
    return tuple(values) if values[1:] else values[0]


def _by_column(read: Callable[[str], Any], shape: str, example: str, flag: str, texts: list[str]) -> dict[str, Any]:
    found = {}
    for text in texts:
        try:
            column, value = text.rsplit("=", 1)
            found[column] = read(value.strip())
        except ValueError:
            raise OddrowError(f"{flag} takes COLUMN={shape}, such as {flag} {example}, not {text!r}") from None
    return found


def _as_typed(flag: str, value: Any) -> Any:
    return value


# For each form of option, the type that Typer parses and the function that makes Python's value of it.
_FORMS: dict[str, tuple[Any, Callable[[str, Any], Any]]] = {
    "text": (str, _as_typed),
    "flag": (bool, _as_typed),
    "whole": (int, _as_typed),
    "number": (float, _as_typed),
    "names": (list[str], _as_typed),
    "wholes": (list[str], _wholes),
    "whole_or_word": (str, lambda _, text: int(text) if text.isdecimal() else text),
    "roles": (list[str], functools.partial(_by_column, str.lower, "ROLE", "zip=category")),
    "weights": (list[str], functools.partial(_by_column, float, "WEIGHT", "amount=2")),
}
