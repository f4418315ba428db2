"""The settings as a commented config file and as a manual page, made from their definitions."""

import inspect
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from bot.core.config import EXAMPLE
from bot.core.methods import INDEPENDENT_DEFAULTS, INDEPENDENT_ONLY
from bot.core.settings import Settings

TABLES_FOLLOW = "<!-- `make docs` writes the rest of this page from bot/core/sections.py. -->\n\n"


def example_config() -> str:
    lines = ["# pairsbot's settings, each at its default. Remove the # from a line to change it."]
    for section, about, fields in _sections():
        lines += ["", "", f"# {about}", f"[{section}]"]
        for name, default, meaning in fields:
            lines += ["", *(f"## {line}" for line in textwrap.wrap(meaning, 96))]
            lines.append(f"# {name} = {default}")
    return "\n".join(lines) + "\n"


def settings_tables() -> str:
    lines = []
    for section, about, fields in _sections():
        lines += [
            f"## {section}",
            "",
            about,
            "",
            "| Setting | Default | Meaning |",
            "|---|---|---|",
        ]
        lines += [f"| `{name}` | `{default}` | {meaning} |" for name, default, meaning in fields]
        lines.append("")
    return "\n".join(lines)


def _sections() -> Iterator[tuple[str, str, list[tuple[str, str, str]]]]:
    """(section, what it is about, [(setting, its default in TOML, its meaning)])"""
    for section, values in Settings():
        defaults, fields = values.model_dump(mode="json"), []
        for name, field in type(values).model_fields.items():
            meaning = field.description or ""
            if get_origin(field.annotation) is Literal:
                meaning += f" One of {', '.join(get_args(field.annotation))}."
            if (dotted := f"{section}.{name}") in INDEPENDENT_DEFAULTS:
                meaning += f" Independent: {_toml(INDEPENDENT_DEFAULTS[dotted])}."
            elif dotted in INDEPENDENT_ONLY:
                meaning += " Independent only."
            fields.append((name, _toml(defaults[name]), meaning))
        yield section, inspect.getdoc(values) or "", fields


def _toml(value: object) -> str:
    return json.dumps("off" if value is None else value)


if __name__ == "__main__":
    EXAMPLE.write_text(example_config(), encoding="utf-8")
    page = Path("docs/settings.md")
    introduction = page.read_text(encoding="utf-8").partition(TABLES_FOLLOW)[0]
    page.write_text(introduction + TABLES_FOLLOW + settings_tables(), encoding="utf-8")
