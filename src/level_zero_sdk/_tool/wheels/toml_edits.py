"""Writes settings as lines that fit the TOML file into which the user will paste them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

try:  # Under `--python`, a newer Python lends this to 3.10.
    import tomllib
except ImportError:
    import tomli as tomllib  # type: ignore[no-redef, import-not-found, unused-ignore]

Table = dict[str, Any]


class Setting(NamedTuple):
    """A value for one key. `table` is a dotted name such as `tool.uv`."""

    table: str
    key: str
    value: Any


class Item(NamedTuple):
    """One more table in an array of tables, such as `tool.uv.index`."""

    array: str
    content: Table


class TomlFile:
    """The text of a file, and what it holds. Text that is not TOML raises a ValueError."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._content = tomllib.loads(text)

    def get(self, name: str, default: Any = None) -> Any:
        """Return the value under a dotted name."""
        value: Any = self._content
        for key in name.split("."):
            if not isinstance(value, dict) or key not in value:
                return default
            value = value[key]
        return value

    def lines_for(self, settings: Sequence[Setting], items: Sequence[Item]) -> list[str]:
        """Write the lines that give the file these settings and items.

        TOML forbids a second header for a table, and a second value for a key. So all that can go
        at the file's end comes first, and the rest follows under comments that say where it goes.
        """
        at_the_end: list[str] = []
        to_merge: list[Setting] = []
        for table, missing in self._missing_by_table(settings).items():
            as_new_table = [f"[{table}]", *map(_assignment, missing)]
            if self._can_end_with([*at_the_end, *as_new_table]):
                at_the_end += as_new_table
                continue
            for setting in missing:
                with_own_header = _with_own_header(setting)
                if self._is_new(setting) and self._can_end_with([*at_the_end, *with_own_header]):
                    at_the_end += with_own_header
                else:
                    to_merge.append(setting)
        for item in items:
            item_lines = _table_lines(f"[[{item.array}]]", item.content)
            if self._can_end_with([*at_the_end, *item_lines]):
                at_the_end += item_lines
            else:  # The file writes that array on one line.
                table, _, key = item.array.rpartition(".")
                to_merge.append(Setting(table, key, [*self.get(item.array, []), item.content]))
        return [*at_the_end, *self._lines_to_merge(to_merge)]

    def _missing_by_table(self, settings: Sequence[Setting]) -> dict[str, list[Setting]]:
        """Group the settings that the file does not have already."""
        tables: dict[str, list[Setting]] = {}
        for setting in settings:
            if self.get(f"{setting.table}.{setting.key}") != setting.value:
                tables.setdefault(setting.table, []).append(setting)
        return tables

    def _is_new(self, setting: Setting) -> bool:
        return self.get(f"{setting.table}.{setting.key}") is None

    def _can_end_with(self, lines: Sequence[str]) -> bool:
        try:
            tomllib.loads("\n".join([self._text, *lines]))
        except tomllib.TOMLDecodeError:
            return False
        return True

    def _lines_to_merge(self, settings: Sequence[Setting]) -> list[str]:
        """Write each table's header too, so that a paste at the file's end cannot go unnoticed."""
        lines = []
        for table, missing in self._missing_by_table(settings).items():
            lines.append("# Not at the end: the file has the next table already. Put these keys")
            lines.append("# in it, each in place of any that has the same name.")
            lines += [f"[{table}]", *map(_assignment, missing)]
        return lines


def _with_own_header(setting: Setting) -> list[str]:
    """Write a setting under a header of its own. Only tables and lists of tables have one."""
    name = f"{setting.table}.{setting.key}"
    if isinstance(setting.value, dict):
        return _table_lines(f"[{name}]", setting.value)
    if isinstance(setting.value, list) and all(isinstance(each, dict) for each in setting.value):
        return [line for each in setting.value for line in _table_lines(f"[[{name}]]", each)]
    return [f"[{setting.table}]", _assignment(setting)]


def _table_lines(header: str, content: Table) -> list[str]:
    return [header, *(f"{key} = {_inline(value)}" for key, value in content.items())]


def _assignment(setting: Setting) -> str:
    return f"{setting.key} = {_inline(setting.value)}"


def _inline(value: Any) -> str:
    """Write a value on one line."""
    if isinstance(value, dict):
        pairs = [f"{key} = {_inline(each)}" for key, each in value.items()]
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    # TOML reads JSON's strings, numbers and booleans, but for a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
