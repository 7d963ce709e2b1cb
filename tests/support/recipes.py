"""The commands of docs/recipes.md, as the page has them."""

import re

from . import rigs


def blocks(heading, language, **places):
    """A section's code blocks. `places` maps what the page names to what stands for it here."""
    page = (rigs.ROOT / "docs/recipes.md").read_text("utf-8")
    [section] = re.findall(rf"(?ms)^##+ {heading}\n(.*?)(?=^##|\Z)", page)
    found = re.findall(rf"(?s)```{language}\n(.*?)```", section)
    assert found
    pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True))) or "(?!)"
    return [re.sub(pattern, lambda match: str(places[match[0]]), block) for block in found]
