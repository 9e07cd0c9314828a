"""The pysats back end, against a double with the signatures of pysats 0.2.2."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from mtica.allocation.solver import Solver
from mtica.errors import InputError, SolverError
from mtica.simulation import Gsvm, Lsvm, Mrvm, Srvm, cached_optimum, compare_backends


class Model:
    """Answers from a native model, and like a Java bridge takes only plain integers."""

    factor = 1.0

    def __init__(self, native):
        self.native = native

    def calculate_values(self, bidder_id, goods_vector_2D):
        assert {type(bidder_id), *(type(x) for row in goods_vector_2D for x in row)} == {int}
        return [self.factor * v for v in self.native.calculate_values(bidder_id, goods_vector_2D)]

    def get_uniform_random_bids(self, bidder_id, number_of_bids, seed=None):
        return self.native.get_uniform_random_bids(bidder_id, number_of_bids, seed)

    def get_efficient_allocation(self, display_output=False):
        """Names the first lots of each good for every winner, as pysats warns that it may."""
        allocation, total = self.native.get_efficient_allocation()
        catalogue = self.native.market.catalogue
        for share in allocation.values():
            bundle = catalogue.count(np.isin(range(catalogue.items), share["good_ids"]))
            share["good_ids"] = np.flatnonzero(catalogue.indicate(bundle)).tolist()
        return allocation, total


class PySats:
    @staticmethod
    def getInstance():
        return PySats()

    def create_mrvm(
        self,
        seed=None,
        number_of_national_bidders=3,
        number_of_regional_bidders=4,
        number_of_local_bidders=3,
        store_files=False,
    ):
        counts = number_of_local_bidders, number_of_regional_bidders, number_of_national_bidders
        return Model(Mrvm(*counts)(seed))

    def create_gsvm(
        self,
        seed=None,
        number_of_national_bidders=1,
        number_of_regional_bidders=6,
        isLegacyGSVM=False,
        store_files=False,
    ):
        return Model(Gsvm(number_of_regional_bidders, number_of_national_bidders)(seed))

    def create_lsvm(
        self,
        seed=None,
        number_of_national_bidders=1,
        number_of_regional_bidders=5,
        isLegacyLSVM=False,
        store_files=False,
    ):
        return Model(Lsvm(number_of_national_bidders, number_of_regional_bidders)(seed))

    def create_srvm(
        self,
        seed=None,
        number_of_small_bidders=2,
        number_of_high_frequency_bidders=1,
        number_of_secondary_bidders=2,
        number_of_primary_bidders=2,
        store_files=False,
    ):
        weak = number_of_small_bidders, number_of_high_frequency_bidders
        return Model(Srvm(*weak, number_of_secondary_bidders, number_of_primary_bidders)(seed))


@pytest.fixture(autouse=True)
def double(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pysats", SimpleNamespace(PySats=PySats))
    monkeypatch.setenv("MTICA_CACHE_DIR", str(tmp_path))


def fail(*args, **kwargs):
    raise RuntimeError("NoClassDefFoundError")


def test_values_and_cached_optima_come_from_the_chosen_back_end(monkeypatch):
    monkeypatch.setattr(Model, "factor", 2.0)
    native, real = Srvm()(1), Srvm(backend="pysats")(1)
    sets = np.random.default_rng(0).random((7, 3, 29)) < 0.5
    np.testing.assert_array_equal(real.values(sets), 2 * native.values(sets))
    ours, theirs = (cached_optimum(model, Solver()) for model in (native, real))
    assert theirs.welfare == pytest.approx(2 * ours.welfare)
    assert theirs.allocation.sum(axis=0).max() == 1


def test_without_the_package_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pysats", None)
    with pytest.raises(InputError, match="pip install --no-deps pysats"):
        Gsvm(backend="pysats")(1)
    with pytest.raises(SystemExit, match="pip install --no-deps pysats"):
        compare_backends.main([])


def test_without_the_jars_the_error_says_where_they_go(monkeypatch):
    monkeypatch.setattr(PySats, "create_lsvm", fail)
    with pytest.raises(InputError, match=r"NoClassDefFoundError.*PYJNIUS_CLASSPATH"):
        Lsvm(backend="pysats")(1)


def test_without_cplex_there_is_no_optimum(monkeypatch):
    monkeypatch.setattr(Model, "get_efficient_allocation", fail)
    with pytest.raises(SolverError, match="CPLEX"):
        Gsvm(backend="pysats")(1).optimum(Solver())


def test_seed_zero_is_refused():
    with pytest.raises(InputError, match="seed 0"):
        Mrvm(backend="pysats")(0)


def test_the_comparison_passes_when_the_back_ends_agree(capsys):
    compare_backends.main(["--seeds", "1"])
    compare_backends.main(["--seeds", "2", "--models", "srvm", "--optima"])
    printed = capsys.readouterr().out
    assert (printed.count(": agree"), printed.count("optimum")) == (10, 2)


def test_the_comparison_fails_on_a_small_difference(monkeypatch):
    monkeypatch.setattr(Model, "factor", 1 + 1e-7)
    with pytest.raises(SystemExit, match="differ on 2 instances"):
        compare_backends.main(["--seeds", "1", "--models", "gsvm"])
