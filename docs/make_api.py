"""Writes api.md from the docstrings of the public names: python docs/make_api.py."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import hometown
from hometown.core.options import ReadOptions, declared_options

READING = {keyword.name: keyword.help for keyword in declared_options(ReadOptions)}
INTRODUCTION = """# Python API

Everything here is imported from `hometown`. The examples run in the folder that `hometown demo` makes.
This page is made from the docstrings, so `help()` says the same.

## Reading options

The functions marked `**reading` take these keywords too.
"""
ON_SHARED = "## Shared parameters\n\nA parameter that a function's own table leaves out has this meaning."


def table(rows: dict[str, str]) -> str:
    """Parameters and their meanings."""
    lines = (f"| `{name}` | {text.replace('|', '&#124;')} |" for name, text in rows.items())
    return "\n".join(["| Parameter | Meaning |", "|---|---|", *lines])


def described(function: Any) -> dict[str, str]:
    """What the docstring says of each parameter."""
    body = (inspect.getdoc(function) or "").partition("Args:\n")[2].partition("\n\n")[0]
    rows = re.findall(r"^(\w+): (.*(?:\n .*)*)", textwrap.dedent(body), re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in rows}


@cache
def shared() -> dict[str, str]:
    """The usual meaning of each parameter that three functions or more describe alike."""
    functions = filter(inspect.isfunction, (getattr(hometown, name) for name in sorted(hometown.__all__)))
    uses = Counter(row for function in functions for row in described(function).items())
    usual = dict(row for row, times in reversed(uses.most_common()) if times >= 3)
    return {name: usual[name] for name in sorted(usual.keys() - READING.keys())}


def paragraphs(name: str, function: Any) -> Iterator[str]:
    """A function's signature and the parts of its docstring."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    reads = READING.keys() <= {one.name for one in parameters}
    own = [one.replace(annotation=one.empty) for one in parameters if not (reads and one.name in READING)]
    call = f"{name}{inspect.Signature(own)}".removesuffix(")") + ", **reading" * reads + ")"
    yield f"```\n{textwrap.fill(call, 100, subsequent_indent='    ', break_on_hyphens=False)}\n```"
    about, *sections = re.split(
        r"^(Args|Returns|Example):\n", inspect.getdoc(function) or "", flags=re.MULTILINE
    )
    yield about.strip()
    for heading, body in zip(sections[::2], map(textwrap.dedent, sections[1::2]), strict=True):
        if heading == "Args":
            texts = described(function)
            rows = {one.name: texts[one.name] for one in own if texts[one.name] != shared().get(one.name)}
            if rows:
                yield table(rows)
        else:
            yield f"**Returns:** {body.strip()}" if heading == "Returns" else f"```pycon\n{body.strip()}\n```"


def entry(name: str) -> Iterator[str]:
    """A function, or a class with its documented methods and properties."""
    public = getattr(hometown, name)
    yield f"## `{name}`"
    if inspect.isfunction(public):
        yield from paragraphs(name, public)
        return
    yield inspect.getdoc(public) or ""
    for attribute, member in inspect.getmembers(public):
        if attribute.startswith("_") or issubclass(public, Exception):
            continue
        if inspect.isfunction(member):
            yield from paragraphs(f"{name}.{attribute}", member)
        elif isinstance(member, property):
            yield f"`{name}.{attribute}`: {inspect.getdoc(member)}"


if __name__ == "__main__":
    names = sorted(hometown.__all__, key=lambda name: (name[0].isupper(), name.endswith("Error"), name))
    parts = [INTRODUCTION.strip(), table(READING), ON_SHARED, table(shared())]
    parts += [part for name in names for part in entry(name)]
    Path(__file__).with_name("api.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
