"""A repository on loopback, for the real apt-get."""

from contextlib import contextmanager
from functools import cache

from . import rigs
from .servers import Server
from .zips import sha256, write_tree


def make_package(tree, folder, name, version="1.0"):
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
    write_tree(tree, {"DEBIAN/control": f"{control}Maintainer: tests\nDescription: a stand-in\n"})
    folder.mkdir(exist_ok=True)
    rigs.tool(rigs.program("dpkg-deb"), "--build", tree, folder / f"{name}_{version}_all.deb")


@cache
def routes_for(folder):
    routes = {}
    index = ""
    for number, package in enumerate(sorted(folder.glob("*.deb"))):
        name = f"{number}.deb"
        content = routes[f"/{name}"] = package.read_bytes()
        index += rigs.tool("dpkg-deb", "-f", package).stdout
        index += f"Filename: {name}\nSize: {len(content)}\nSHA256: {sha256(content)}\n\n"
    return {**routes, "/./Packages": index.encode(), "/Packages": index.encode()}


@contextmanager
def apt_repository(machine, folder):
    """It serves the packages in the folder. As in a fresh container, apt has no lists yet."""
    rigs.program("apt-get")
    with Server() as server:
        server.routes.update(routes_for(folder))
        apt = machine.folder / "apt"
        configuration = f"""
            Dir::Etc "{apt}"; Dir::State::lists "{apt}/lists"; Dir::Cache "{apt}";
            APT::Sandbox::User "root"; // A user namespace has no other user to become.
            APT::Update::Post-Invoke {{ "touch {apt}/hook-ran"; }};
        """
        files = {"config": configuration, "sources.list": f"deb [trusted=yes] {server.url}/ ./\n"}
        write_tree(apt, {**files, "lists/partial/.keep": "", "apt.conf.d/.keep": ""})
        machine.env.update(APT_CONFIG=apt / "config")
        yield server
