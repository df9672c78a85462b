"""Writes docs/api.md from the docstrings: python docs/reference.py"""

import inspect
import re
from pathlib import Path

import paxcast
from paxcast.data.options import FLAGS

INTRODUCTION = """# Python reference

Made from the docstrings by `python docs/reference.py`. [Python](python.md) shows these in use.
"""


def table(heading: str, rows: dict[str, str]) -> str:
    lines = (f"| `{name}` | {text.replace('|', '/')} |" for name, text in rows.items())
    return "\n".join([f"| {heading} | meaning |", "|---|---|", *lines]) if rows else ""


def call(name: str, function: object) -> str:
    """Without the shared options, which are listed once."""
    own = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    shared = FLAGS.keys() <= {one.name for one in own}
    shown = [str(one.replace(annotation=one.empty)) for one in own if not (shared and one.name in FLAGS)]
    return f"`{name}({', '.join(shown + ['**options'] * shared)})`"


def section(name: str) -> str:
    thing = getattr(paxcast, name)
    text, *listed = re.split(r"\n\n(?:Args|Attributes):", inspect.getdoc(thing))
    rows = {
        key: " ".join(words.split()) for key, words in re.findall(r"\n    (\w+): (.*(?:\n     .*)*)", "".join(listed))
    }
    if not inspect.isclass(thing):
        own = {key: words for key, words in rows.items() if key not in FLAGS or not FLAGS.keys() <= rows.keys()}
        return "\n\n".join(filter(None, [f"## {name}", call(f"paxcast.{name}", thing), text, table("keyword", own)]))
    parts = [f"## {name}", text, table("attribute", rows)]
    for key, member in vars(thing).items():
        if not key.startswith("_") and (words := getattr(member, "__doc__", None)):
            if isinstance(member, property):
                parts.append(f"`.{key}`: {words}")
            elif inspect.isroutine(member):
                parts.append(f"{call(f'.{key}', getattr(thing, key))}: {inspect.cleandoc(words)}")
    return "\n\n".join(filter(None, parts))


def page() -> str:
    shared = table("keyword", {name: flag.help for name, flag in FLAGS.items()})
    return "\n\n".join([INTRODUCTION.strip(), *map(section, paxcast.__all__), "## Shared options", shared]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
