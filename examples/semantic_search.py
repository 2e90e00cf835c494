"""Search a folder of text by meaning.

    pip install sentence-transformers
    python examples/semantic_search.py index docs docs.nearhop
    python examples/semantic_search.py search docs.nearhop "how do I stop a long build?"

Each paragraph is one vector, whose key is its file and line. The index remembers the model and the folder.
"""

import argparse
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import nearhop

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUFFIXES = {".md", ".rst", ".txt"}


def load_model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name)


def paragraphs(file: Path) -> Iterator[tuple[int, str]]:
    """Each run of lines that are not blank, with the number of its first line."""
    lines = enumerate(file.read_text(encoding="utf-8", errors="replace").split("\n"), start=1)
    for has_text, run in groupby(lines, key=lambda numbered: bool(numbered[1].strip())):
        if has_text:
            numbers, texts = zip(*run, strict=True)
            yield numbers[0], " ".join(texts)


def build(folder: Path, index_path: Path, model_name: str) -> None:
    files = sorted(file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    passages = {f"{file.relative_to(folder)}:{line}": text for file in files for line, text in paragraphs(file)}
    if not passages:
        raise SystemExit(f"{folder} holds no text in {', '.join(sorted(SUFFIXES))} files")
    vectors = load_model(model_name).encode(list(passages.values()))

    index = nearhop.Index(vectors.shape[1], "cosine")
    index.add(vectors, keys=list(passages))
    index.metadata.update(model=model_name, folder=str(folder.resolve()))
    index.save(index_path)
    print(f"Indexed {len(index)} paragraphs of {len(files)} files")


def search(index_path: Path, question: str, k: int) -> None:
    index = nearhop.Index.load(index_path)
    keys, distances = index.search(load_model(index.metadata["model"]).encode(question), k)
    for key, distance in zip(keys, distances, strict=True):
        name, line = key.rsplit(":", 1)
        file = Path(index.metadata["folder"], name)
        text = dict(paragraphs(file)).get(int(line)) if file.exists() else None
        print(f"{distance:.3f}  {key}\n       {(text or '(changed since it was indexed)')[:200]}")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Search a folder of text by meaning.")
    commands = parser.add_subparsers(dest="command", required=True)
    indexing = commands.add_parser("index", help="embed every paragraph of a folder")
    indexing.add_argument("folder", type=Path)
    indexing.add_argument("index", type=Path)
    indexing.add_argument("--model", default=MODEL, help="a name on the Hugging Face Hub, or a folder")
    searching = commands.add_parser("search", help="print the paragraphs nearest to a question")
    searching.add_argument("index", type=Path)
    searching.add_argument("question")
    searching.add_argument("-k", type=int, default=5)
    args = parser.parse_args(argv)
    if args.command == "index":
        build(args.folder, args.index, args.model)
    else:
        search(args.index, args.question, args.k)


if __name__ == "__main__":
    main()
