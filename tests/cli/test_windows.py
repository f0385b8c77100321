import os
import sys
from types import SimpleNamespace

import pytest
import typer.core

from crepe_kim.cli import main


def test_an_argument_is_not_expanded_on_windows(monkeypatch, capsys):
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setenv("PRICE", "expanded")
    monkeypatch.setattr(sys, "argv", ["crepe-kim", "$PRICE"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it
    with pytest.raises(SystemExit):
        main()
    assert "$PRICE" in capsys.readouterr().err
