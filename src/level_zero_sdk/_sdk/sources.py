"""Lists the SDKs that could be downloaded: from the bundle, a mirror, apt and GitHub."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from .. import _log
from .._advice import Advice, advise
from .._cache import LOCK_SECONDS
from .._download import apt, github, mirror
from .._download.downloader import Downloader, SourceFile
from .._download.mirror import FolderMirror, Mirror, WebMirror
from .._errors import BadFileError, NotFoundError, SdkError, SourceError
from .._release import Release
from . import release_zip
from .cached import Request
from .release_zip import ReleaseZip

REPOSITORY = "oneapi-src/level-zero"
_OTHER_RELEASE = advise("Choose another release")
_MAX_ERRORS_SHOWN = 4
_APT_SHARE_OF_TIME = 0.6  # If apt hangs, there must still be time for GitHub.
# The packages with the headers and the loader: in Debian and Ubuntu, then in Intel's repositories.
_APT_NAMES = (
    ("libze-dev", "libze1"),
    ("level-zero-dev", "level-zero"),
    ("level-zero-devel", "level-zero"),
)


class AptPackages(NamedTuple):
    """A candidate from apt: the two downloaded packages that make up the distribution's SDK."""

    headers: Path
    loader: Path

    @property
    def release(self) -> Release | None:
        return apt.read_release(self.headers)

    @property
    def source(self) -> str:
        return f"apt ({self.headers.name})"


class Sources:
    """The sources that the settings allow, in order, and the errors that they have given so far.

    `sha256` is a checksum from the user, which overrides all others. apt is a source only if there
    is an `apt_folder` to download into.
    """

    def __init__(
        self, downloader: Downloader, sha256: str | None = None, apt_folder: Path | None = None
    ) -> None:
        self._downloader = downloader
        self._sha256 = sha256
        self._errors: list[SdkError] = []
        self._listed: set[str] = set()
        self._apt_folder = apt_folder
        self._from_apt: list[AptPackages] | None = None

        environ = downloader.environ
        self._mirrors = mirror.list_mirrors(downloader)
        self._sources: list[Mirror | Literal["apt", "github"]] = [*self._mirrors]
        if apt_folder and not sha256 and not apt.find_skip_reason(environ):
            self._sources.append("apt")
        if mirror.allows_public_source(environ):
            self._sources.append("github")

    def list_candidates(self, request: Request) -> Iterator[ReleaseZip | AptPackages]:
        """Yield the candidates for a request, source by source and best first, each only once.

        A source is not contacted until the candidates of the sources before it have been used up.
        """
        for source in self._sources:
            candidates: Sequence[ReleaseZip | AptPackages] = []
            try:
                if isinstance(source, FolderMirror):
                    candidates = list_zips_in_folder(source, self._sha256)
                elif isinstance(source, WebMirror):
                    candidates = _list_zips_in_web_mirror(source, request, self._sha256)
                elif source == "apt" and self._apt_folder:
                    candidates = self._download_from_apt(self._apt_folder)
                else:
                    candidates = _list_zips_on_github(self._downloader, request, self._sha256)
            except SourceError as error:
                self.add_error(error)
            for candidate in request.rank(candidates):
                if candidate.source not in self._listed:
                    self._listed.add(candidate.source)
                    yield candidate

    def add_error(self, error: SourceError) -> None:
        """Remember why a source or a candidate failed."""
        _log.debug(error.problem)
        self._errors.append(error)

    def list_errors(self) -> list[SdkError]:
        """List every reason why the search has found less than it could have."""
        return [*mirror.list_errors(self._mirrors, self._downloader.environ), *self._errors]

    def _download_from_apt(self, folder: Path) -> list[AptPackages]:
        """Download the distribution's packages to learn their release. They are small."""
        if self._from_apt is None:
            self._from_apt = []  # apt is asked only once, even if it fails.
            self._downloader.announce("the headers, with apt")
            seconds = min(self._downloader.seconds_left, LOCK_SECONDS) * _APT_SHARE_OF_TIME
            packages = apt.download(_APT_NAMES, folder, self._downloader.environ, seconds)
            self._from_apt = [AptPackages(*packages)]
        return self._from_apt


def list_zips_in_folder(folder: FolderMirror, sha256: str | None = None) -> list[ReleaseZip]:
    """List the SDK zips in a folder, each with the most trusted checksum that exists for it."""
    catalog = release_zip.read_catalog()
    # A zip that was moved or renamed after the index was written is still checked against it.
    by_release = {release_zip.parse_name(path): each for path, each in folder.index.items()}
    has_index = (folder.folder / mirror.INDEX).exists()
    found = []
    for path in folder.list_paths():
        release = release_zip.parse_name(path)
        if release:
            known = catalog.get(release) or folder.index.get(path) or by_release.get(release)
        elif path == release_zip.UNVERSIONED:
            known = folder.index.get(path)
        else:
            continue
        file = folder.locate(path, sha256 or known)
        found.append(ReleaseZip(release, file, is_missing_from_index=has_index and not file.sha256))
    return found


def _list_zips_in_web_mirror(
    web: WebMirror, request: Request, sha256: str | None
) -> list[ReleaseZip]:
    """List the zips in a mirror's index. If it has none, guess the paths of the known releases."""
    catalog = release_zip.read_catalog()
    found = []
    for path, listed in web.index.items():
        release = release_zip.parse_name(path)
        if release and request.accepts(release):
            found.append(
                ReleaseZip(release, web.locate(path, sha256 or catalog.get(release, listed)))
            )
    if found:
        return found

    # A plain proxy for GitHub's downloads has no index, so only known checksums can be used.
    if request.target and sha256:
        catalog[request.target] = sha256
    for release, known in catalog.items():
        name = release_zip.make_name(release)
        for path in (f"v{release}/{name}", name):
            found.append(ReleaseZip(release, web.locate(path, sha256 or known)))
    return found


def _list_zips_on_github(
    downloader: Downloader, request: Request, sha256: str | None
) -> list[ReleaseZip]:
    """List the releases in the catalog, and the specific release that the request asks for."""
    catalog = release_zip.read_catalog()
    wanted = request.target
    if wanted and request.kind != "nearest" and wanted not in catalog:
        catalog[wanted] = sha256 or _ask_github_for_sha256(downloader, wanted)
    return [locate_on_github(release, sha256 or known) for release, known in catalog.items()]


def locate_on_github(release: Release, sha256: str) -> ReleaseZip:
    """Return a release's zip on GitHub."""
    folder = f"https://{github.HOST}/{REPOSITORY}/releases/download/v{release}"
    return ReleaseZip(release, SourceFile(f"{folder}/{release_zip.make_name(release)}", sha256))


def _ask_github_for_sha256(downloader: Downloader, release: Release) -> str:
    try:
        reply = github.ask(downloader, f"{github.make_releases_url(REPOSITORY)}/tags/v{release}")
    except NotFoundError:
        problem = f"GitHub has no Level Zero release {release}."
        raise NotFoundError(problem, _OTHER_RELEASE) from None
    return read_github_sha256(reply, release)


def read_github_sha256(reply: object, release: Release) -> str:
    """Return the checksum of the SDK's zip from GitHub's description of a release."""
    name = release_zip.make_name(release)
    asset = github.list_assets(reply).get(name)
    if asset is None:
        raise NotFoundError(f"Release {release} on GitHub has no {name}.", _OTHER_RELEASE)
    sha256 = github.read_sha256(asset)
    if sha256 is None:
        install = ["lz-sdk", "install", str(release), "--sha256", "HEX"]
        raise SourceError(
            f"GitHub has no checksum for {name}, so the file cannot be verified.",
            advise("Install it with a checksum that you trust", install),
        )
    return sha256


def describe_manual_download(request: Request) -> str:
    """Return the start of a sentence that says which zip to download by hand, and from where."""
    release = request.target if request.kind == "pinned" else release_zip.find_newest()
    name = release_zip.make_name(release)
    return f"Download {name} (also for Linux) from https://{github.HOST}/{REPOSITORY}/releases"


def combine_errors(last_request: Request, errors: list[SdkError], by_hand: Advice) -> SourceError:
    """Return one error for a search that found nothing.

    `by_hand` tells the user how to use a zip that they download themselves.
    """
    if not errors:
        fix = advise("Add it to the mirror", ["lz-sdk", "mirror", "FOLDER", "VERSION"])
        errors = [NotFoundError("The mirror does not have it.", fix)]

    # A missing file is mentioned only if there is no more serious error.
    serious = [error for error in errors if not isinstance(error, NotFoundError)]
    # The last error supplies the advice. A bad file goes last, because it needs its own advice.
    causes = sorted(serious or errors, key=lambda error: isinstance(error, BadFileError))
    advice_by_problem = {error.problem: error.advice for error in causes}
    problems = list(advice_by_problem)
    del problems[_MAX_ERRORS_SHOWN - 1 : -1]  # Keep the first few, and the last.
    advice = advice_by_problem[problems[-1]]
    if not isinstance(causes[-1], BadFileError):  # A manual download of that file would fail too.
        advice += by_hand

    version = f" {last_request.target}" if last_request.kind == "pinned" else ""
    problem = "\n  ".join([f"Cannot get the Level Zero SDK{version}.", *problems])
    return SourceError(problem, advice) if serious else NotFoundError(problem, advice)
