"""Does what pyproject.toml cannot say: ships the .pth file, and a bundle if one is asked for."""

import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
PTH = "level_zero_sdk.pth"
BUNDLE = os.environ.get("LZ_SDK_BUNDLE", "").strip().strip("\"'").strip()


class Project(Distribution):
    bundle: Path | None = None

    def run_commands(self) -> None:
        """Write the bundle first, and add its checksum to the version.

        Otherwise pip would not replace an installed wheel that has another bundle.
        """
        if not BUNDLE or self.commands == ["egg_info"]:  # That only asks what a build requires.
            super().run_commands()
            return
        if "editable_wheel" in self.commands:
            raise make_error("An editable install cannot contain a bundle.\nfix: Leave out -e.")
        with tempfile.TemporaryDirectory() as scratch:
            self.bundle = Path(scratch, "bundle")
            write_bundle(self.bundle)
            index = sorted((self.bundle / "SHA256SUMS").read_bytes().splitlines())
            checksum = hashlib.sha256(b"\n".join(index)).hexdigest()
            self.metadata.version = f"{self.metadata.version}+bundle{checksum[:12]}"
            super().run_commands()


class BuildPy(build_py):
    def run(self) -> None:
        """Add the .pth file and the bundle to what setuptools has built."""
        super().run()
        # An editable wheel is made from install_lib; data_files would miss site-packages.
        install = self.get_finalized_command("install")
        target = Path(install.install_lib if self.editable_mode else self.build_lib)  # type: ignore[attr-defined]
        target.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(HERE / "hooks" / PTH, target / PTH)

        folder = Path(self.build_lib, "level_zero_sdk", "_bundle")
        shutil.rmtree(folder, ignore_errors=True)  # build/ outlives the build that filled it.
        assert isinstance(self.distribution, Project)
        if self.distribution.bundle:
            shutil.copytree(self.distribution.bundle, folder)


def make_error(reason: object) -> SystemExit:
    """Make the error that ends the build. An editable build would only warn about an Exception."""
    return SystemExit(f"level-zero-sdk: Cannot create the bundle for LZ_SDK_BUNDLE. {reason}")


def write_bundle(folder: Path) -> None:
    """Write the bundle into the folder, using the code of this checkout."""
    sys.path.insert(0, str(HERE / "src"))
    # The hook of an installed copy may have loaded that copy's modules.
    for name in [name for name in sys.modules if "level_zero_sdk" in name]:
        del sys.modules[name]
    _, _, mit_terms = (HERE / "LICENSE").read_text("ascii").split("\n\n", 2)
    from level_zero_sdk import SdkError

    try:
        from level_zero_sdk._sdk import bundle

        bundle.write_bundle(BUNDLE, folder, mit_terms)
    except SdkError as error:
        raise make_error(error) from None
    except ImportError as error:
        raise make_error(f"{error.name} is missing.\nfix: Install it, and build again.") from None


setup(
    distclass=Project,
    cmdclass={"build_py": BuildPy},
    setup_requires=["filelock", "packaging", "requests", "tqdm", "truststore"] if BUNDLE else [],
)
