"""The Rust source imports one way: down the table in ARCHITECTURE.md, and never in a circle of files."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = sorted(ROOT.glob("crates/*/src"))
USE = re.compile(r"^ *(pub(?:\(\w+\))? )?use ([^;]+);", re.MULTILINE)


def paths_in(tree):
    """The paths of a `use`, with its braces multiplied out."""
    if group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = ",".join(group[1] + member.strip() for member in group[2].split(",") if member.strip())
        return paths_in(tree[: group.start()] + members + tree[group.end() :])
    return [path.split(" as ")[0].strip().split("::") for path in tree.split(",")]


class Crate:
    def __init__(self, source):
        self.code = {}
        for file in source.rglob("*.rs"):
            module = tuple(
                part for part in file.relative_to(source).with_suffix("").parts if part not in ("mod", "lib")
            )
            self.code[module] = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])

    def resolve(self, module, path):
        """The file that defines what `path` names, following re-exports. None if it is in another crate."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.code:
            return None
        for name in path:
            if name in ("crate", "super"):
                module = module[:-1] if name == "super" else ()
            elif (*module, name) in self.code:
                module = (*module, name)
            elif name != "self":
                exports = (each for public, tree in USE.findall(self.code[module]) if public for each in paths_in(tree))
                origin = next((each for each in exports if each[-1] == name and len(each) > 1), None)
                return self.resolve(module, origin) if origin else module
        return module

    def imports(self, module):
        code = self.code[module]
        paths = [path for public, tree in USE.findall(code) if not public for path in paths_in(tree)]
        names = ["crate", "super", *(child[-1] for child in self.code if child and child[:-1] == module)]
        inline = re.findall(rf"(?<![\w:$])(?:{'|'.join(names)})(?:::\w+)+", USE.sub("", code))
        paths += [path.split("::") for path in inline]
        return {self.resolve(module, path) for path in paths} - {None, module}


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.parent.name)
def test_no_files_import_each_other(source):
    crate = Crate(source)
    imports = {module: crate.imports(module) for module in crate.code}
    assert any(imports.values())
    graphlib.TopologicalSorter(imports).prepare()


def test_folders_import_only_from_those_above_them():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "ARCHITECTURE.md").read_text(), re.MULTILINE)
    crate = Crate(ROOT / "crates/nearhop/src")
    assert {module[0] for module in crate.code if module} == set(order)
    for module in filter(None, crate.code):
        allowed = order[: order.index(module[0]) + 1]
        assert {imported[0] for imported in crate.imports(module)} <= set(allowed), module
