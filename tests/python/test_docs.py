"""The Python in the README, docs/ and examples/ runs."""

import doctest
import importlib.util
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import nearhop

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")] if BLOCK.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    """A page's blocks run in order, as one program, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The padding makes a traceback give the page's line numbers.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


def test_the_packages_docstring():
    failed, attempted = doctest.testmod(nearhop)
    assert attempted and not failed


def word_counts(_name):
    def encode(texts):
        return (
            encode([texts])[0]
            if isinstance(texts, str)
            else HashingVectorizer(n_features=512).transform(texts).toarray()
        )

    return SimpleNamespace(encode=encode)


@pytest.mark.parametrize(("model", "question"), [("word counts", "bake bread"), ("real", "making sourdough")])
def test_semantic_search(model, question, tmp_path, capsys):
    spec = importlib.util.spec_from_file_location("semantic_search", ROOT / "examples/semantic_search.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    if model == "real":
        pytest.importorskip("sentence_transformers")
    else:
        example.load_model = word_counts
    (tmp_path / "home.txt").write_text("Oil the bicycle chain.\n\nLet the bread rise overnight,\nthen bake it.\n")
    (tmp_path / "work.md").write_text("Invoices are due within thirty days.\n")
    example.main(["index", str(tmp_path), str(tmp_path / "notes.nearhop")])
    example.main(["search", str(tmp_path / "notes.nearhop"), question, "-k", "1"])
    assert "home.txt:3\n       Let the bread rise overnight, then bake it." in capsys.readouterr().out

    def update():
        example.main(["index", str(tmp_path), str(tmp_path / "notes.nearhop")])
        return capsys.readouterr().out

    assert "Embedded 0 of 2 files and dropped 0; there are 3" in update()
    (tmp_path / "home.txt").write_text("Water the roses.\n")
    assert "Embedded 1 of 2 files and dropped 0; there are 2" in update()
    (tmp_path / "work.md").unlink()
    assert "Embedded 0 of 1 files and dropped 1; there are 1" in update()
