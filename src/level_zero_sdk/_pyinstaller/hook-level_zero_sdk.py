"""Collects what PyInstaller cannot tell from the imports: the data files, and a bundle."""

from importlib import resources

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("level_zero_sdk", excludes=["_bundle", "_pyinstaller"])
# As a folder, since a prebuilt helper's name looks like that of a module.
_bundle = resources.files("level_zero_sdk") / "_bundle"
if _bundle.is_dir():
    datas.append((str(_bundle), "level_zero_sdk/_bundle"))
