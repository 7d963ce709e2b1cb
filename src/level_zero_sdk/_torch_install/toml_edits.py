"""Changes the values in a TOML file, and keeps its comments, its order and its line endings.

tomlkit moves or drops entries when the parts of one table are spread over a file, as the parts of
`[tool]` often are. So it is given one section at a time, and new sections go at the end.
"""

import codecs
import re
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

Table = dict[str, Any]
Keys = tuple[str, ...]
_LISTS_WITH_HEADERS = ("index", "source")  # The tools' manuals write these as `[[tool.uv.index]]`.


class _Section(NamedTuple):
    """A header and the lines below it. The first section of a file has no header."""

    keys: Keys
    document: tomlkit.TOMLDocument
    comments: str = ""  # The comments and blank lines between this section and the next header.


def parse(content: bytes) -> Table:
    """Return a file's values as plain dicts and lists. Raise ValueError if it is not TOML."""
    try:
        return tomlkit.parse(content.decode("utf-8-sig").replace("\r\n", "\n")).unwrap()
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None
    except TOMLKitError as error:  # Not all of these are ValueErrors.
        raise ValueError(str(error)) from None


def get(table: Table, name: str, default: Any = None) -> Any:
    """Return the value under a dotted name such as `tool.uv.index`, or else `default`."""
    value = _look_up(table, tuple(name.split(".")))
    return default if value is None else value


def ensure_table(table: Table, name: str) -> Table:
    """Return the table under a dotted name, and add it if it is missing."""
    for key in name.split("."):
        table = table.setdefault(key, {})
    return table


def rewrite(content: bytes, wanted: Table) -> bytes:
    """Return the file with the wanted values. Raise ValueError if its layout prevents that."""
    text = content.decode("utf-8-sig")
    newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    last_newline = "\n" if text and not text.endswith("\n") else ""
    try:
        sections = _split_sections(text.replace(newline, "\n") + last_newline)
        _update_sections(sections, (), parse(content), wanted)
    except TOMLKitError as error:
        raise ValueError(str(error)) from None
    text = "".join(section.document.as_string() + section.comments for section in sections)
    bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    result = bom + text.removesuffix(last_newline).replace("\n", newline).encode()
    if parse(result) != wanted:
        raise ValueError("its tables are laid out in a way that cannot be edited safely")
    return result


def _split_sections(text: str) -> list[_Section]:
    """Split TOML text at its table headers, and parse each section on its own.

    One table can then be edited without changing the others. The text must be valid TOML that ends
    with a newline.
    """
    sections: list[_Section] = []
    keys: Keys = ()
    start = 0
    # Each match is the comments and blank lines before a header, or before the end.
    for gap in re.finditer(r"(?m)^(?:[ \t]*(?:#.*)?\r?\n)*(?:(?=([ \t]*\[.*\n))|\Z)", text):
        if sections and gap.start() == start:  # The same header, matched without its comments.
            continue
        try:
            document = tomlkit.parse(text[start : gap.start()])
        except TOMLKitError:  # The bracket is inside an array or a string.
            continue
        sections.append(_Section(keys, document, gap[0]))
        start = gap.end()
        keys = ()
        header = tomlkit.parse(gap[1] or "").unwrap()
        while header and isinstance(header, dict):
            [(key, header)] = header.items()
            keys += (key,)
    return sections


def _update_sections(sections: list[_Section], keys: Keys, old: Table, new: Table) -> None:
    """Edit the sections so that the table under `keys` changes from `old` to `new`."""
    for key in {**old, **new}:
        before, after, path = old.get(key), new.get(key), (*keys, key)
        if before == after:
            continue
        own = [section for section in sections if section.keys[: len(path)] == path]
        # A key can get a header only if its parent is not defined inline or by dotted keys.
        parent = _find_section(sections, keys) if before is None else None
        is_new = before is None and (parent is None or parent.keys == keys)
        # A new table that has only plain values is written on one line.
        values = after.values() if isinstance(after, dict) else ()
        needs_header = any(isinstance(value, dict | list) for value in values)
        if isinstance(after, dict) and (
            (own and isinstance(before, dict)) or (is_new and needs_header)
        ):
            _update_sections(sections, path, before or {}, after)
        elif isinstance(after, list) and (
            (own and isinstance(before, list) and len(before) <= len(after))
            or (is_new and key in _LISTS_WITH_HEADERS)
        ):
            items = [section for section in own if section.keys == path]
            for section, old_item, new_item in zip(items, before or [], after, strict=False):
                _update_value(_look_up(section.document, path), 0, old_item, new_item)
            for item in after[len(items) :]:
                _append_section(sections, path, [item])
        else:
            for position, section in enumerate(sections):
                if section.keys[: len(path)] == path:
                    sections[position] = _Section((), tomlkit.document(), section.comments)
            if not own:
                _update_value(_find_or_add_table(sections, keys), key, before, after)
            elif after is not None:
                _update_value(_find_or_add_table(sections, keys), key, None, after)
            else:  # The removed section may have been all that defined its parent.
                _find_or_add_table(sections, keys)


def _find_section(sections: list[_Section], keys: Keys) -> _Section | None:
    """Find the section that has this table's header, or defines it inline or by dotted keys."""
    for section in sections:
        is_above = section.keys == keys[: len(section.keys)]
        if is_above and _look_up(section.document, keys) is not None:
            return section
    return None


def _find_or_add_table(sections: list[_Section], keys: Keys) -> Any:
    """Return the editable table under these keys. If it is missing, append a section for it."""
    section = _find_section(sections, keys) or _append_section(sections, keys, {})
    return _look_up(section.document, keys)


def _append_section(sections: list[_Section], keys: Keys, value: Any) -> _Section:
    """Append a section with a header made of these keys and with this value, and return it."""
    for key in reversed(keys):
        value = {key: value}
    sections.append(_Section(keys, tomlkit.parse(f"\n{tomlkit.dumps(value)}")))
    return sections[-1]


def _update_value(parent: Any, key: str | int, old: Any, new: Any) -> None:
    """Change `parent[key]` from `old` to `new`, where None means absent.

    Only the parts that differ are changed, so that the rest keeps its comments.
    """
    if old == new:
        return
    if new is None:
        del parent[key]
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            _update_value(parent[key], name, old.get(name), new.get(name))
    elif isinstance(old, list) and isinstance(new, list):
        _update_array(parent[key], old, new)
    else:
        parent[key] = _make_inline(new)


def _update_array(array: Any, old: list[Any], new: list[Any]) -> None:
    """Change a tomlkit array from `old` to `new` item by item, keeping the unchanged items."""
    if len(new) > 1 and "\n" not in array.as_string():
        array.multiline(True)
    matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
    for _, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
        paired = min(end - start, new_end - new_start)
        for offset in range(paired):
            _update_value(array, start + offset, old[start + offset], new[new_start + offset])
        for position in reversed(range(start + paired, end)):
            del array[position]
        for offset in range(paired, new_end - new_start):
            array.insert(start + offset, _make_inline(new[new_start + offset]))


def _make_inline(value: Any) -> Any:
    """Convert dicts and lists to tomlkit's inline tables and arrays, which need no header."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _make_inline(each) for key, each in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_make_inline, value))
        return array.multiline(len(value) > 1)
    return value


def _look_up(value: Any, keys: Keys) -> Any:
    """Return the value under a sequence of nested keys, or None if it is missing."""
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            return None
        value = value[key]
    return value
