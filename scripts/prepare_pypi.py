"""Prepares a checkout for a release on PyPI: `python scripts/prepare_pypi.py REPOSITORY_URL TAG`.

PyPI shows the README without the files around it, so relative links do not work there. The source
does not name its repository, but the release workflow knows it and runs this script. The script
edits README.md and pyproject.toml in place. Do not commit the result.
"""

import argparse
import json
import re
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).resolve().parents[1]
INSTALL_FROM_CHECKOUT = r"(?s)<!-- install -->.*?<!-- /install -->"
INSTALL_FROM_PYPI = "```sh\npython -m pip install level-zero-sdk\n```"
RELATIVE_LINK_START = r"\]\((?!#|https?://)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="the URL of the repository on GitHub")
    parser.add_argument("tag", help="the release's tag, which the links point to")
    arguments = parser.parse_args()
    if not re.fullmatch(r"https://[\w./-]+", arguments.repository):
        parser.error("The repository must be a URL like https://HOST/OWNER/NAME.")
    repository = arguments.repository.rstrip("/")
    files = f"{repository}/blob/{quote(arguments.tag)}/"

    project = (ROOT / "pyproject.toml").read_text("utf-8")
    if "[project.urls]" in project:
        parser.error("pyproject.toml already has [project.urls]. Use a fresh checkout.")
    urls = {
        "Source": repository,
        "Documentation": f"{files}README.md#documentation",
        "Changelog": f"{files}CHANGELOG.md",
        "Issues": f"{repository}/issues",
    }
    project += "\n[project.urls]\n"
    project += "".join(f"{name} = {json.dumps(url)}\n" for name, url in urls.items())
    (ROOT / "pyproject.toml").write_text(project, "utf-8")

    readme = (ROOT / "README.md").read_text("utf-8")
    readme = re.sub(INSTALL_FROM_CHECKOUT, INSTALL_FROM_PYPI, readme)
    readme = re.sub(RELATIVE_LINK_START, f"]({files}", readme)
    (ROOT / "README.md").write_text(readme, "utf-8")


if __name__ == "__main__":
    main()
