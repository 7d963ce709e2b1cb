"""Collects the files that PyInstaller cannot find from imports: the data files and a bundle."""

from importlib import resources

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("level_zero_sdk", excludes=["_bundle", "_pyinstaller"])
# Added as a folder, because PyInstaller would mistake a prebuilt helper for a module.
_bundle = resources.files("level_zero_sdk") / "_bundle"
if _bundle.is_dir():
    datas.append((str(_bundle), "level_zero_sdk/_bundle"))
