import shutil
from types import SimpleNamespace

import pytest
import tiny


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A model with both parts, and more words than the least wheel keeps."""
    texts, labels = tiny.rows()
    vocabulary = [*sorted(set(" ".join(texts).split())), *(f"word{n}" for n in range(6_000))]
    classifier = tiny.kim(
        ngrams=True, tokenizer="normalized", vocabulary=vocabulary, embedding_dim=32
    )
    folder = tmp_path_factory.mktemp("runs") / "tickets"
    classifier.fit(texts, labels, validation_data=tiny.rows(12, seed=2)).save(folder)
    return SimpleNamespace(folder=folder, classifier=classifier)


@pytest.fixture
def edited(saved, tmp_path):
    """A copy of the saved folder after `change(document, folder)`, with checksums that fit."""

    def edit(change):
        with tiny.edited(folder := shutil.copytree(saved.folder, tmp_path / "edited")) as document:
            change(document, folder)
        return folder

    return edit
