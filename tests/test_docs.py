"""The Python on the docs' pages, and the public names that they list."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from sybil import Sybil
from sybil.parsers.markdown import PythonCodeBlockParser

import mtica

DOCS = Path(__file__).parents[1] / "docs"


def run_page(name):
    document = Sybil([PythonCodeBlockParser()]).parse(DOCS / f"{name}.md")
    examples = list(document.examples())
    assert examples
    for example in examples:
        example.evaluate()
    return document.namespace


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mtica.experiment.named.enable_cache", lambda: None)


def test_the_notebook_guide():
    page = run_page("notebook")
    guess = page["guess"]
    # The bundle is part of one that this bidder values at 480.
    assert 0 < guess.low < guess.value < guess.high and guess.value < 480
    assert mtica.settle(page["what_if"]).allocation[2].tolist() == [2, 2, 0, 0]
    assert (page["longer"].spent, page["longer"].left) == (1, 19)


def test_the_api_page():
    result = run_page("api")["result"]
    assert isinstance(result, mtica.SpectrumResult)
    assert 0 < result.efficiency <= 1 and result.rounds[-1].queries == 4


def test_the_loop_on_the_architecture_page():
    page = run_page("architecture")
    assert page["state"].spent == 10 and page["state"].market.is_feasible(
        page["outcome"].allocation
    )


def test_the_nested_page():
    assert run_page("nested")["learner"].rivals[0].langevin.stages == 120


def test_the_hierarchical_page():
    assert run_page("hierarchical")["mechanism"].learner.noise.median == 0.05


@pytest.mark.parametrize("name", mtica.__all__)
def test_every_public_name_loads_and_is_on_the_api_page(name):
    assert getattr(mtica, name)
    assert re.search(rf"`{name}\b", (DOCS / "api.md").read_text())


def test_sealed_bids_and_markets_load_without_jax():
    code = "import sys, mtica; mtica.Market, mtica.clear; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("arguments", [("nothing",), ("budget_single",), ("houses", "nothing")])
def test_an_unknown_name_is_refused_with_the_choices(arguments):
    with pytest.raises(mtica.InputError, match=r"choose from .*(slots|mlca)"):
        mtica.run(*arguments)
