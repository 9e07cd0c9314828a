"""Training, resuming and loading."""

import dataclasses
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import serialization

import regretnet
from regretnet import (
    CheckpointError,
    Discrete,
    PaperRegretNet,
    RegretNet,
    Setting,
    Uniform,
    compiling,
)
from regretnet.methods import training
from regretnet.methods.checkpoint import CHECKPOINT_FILE
from regretnet.methods.regret.lagrangian import Multipliers, augmented_penalty, update_multipliers

DISCRETE = Setting(2, 1, Discrete(tuple(range(1, 11))), (None, Discrete((4,))))
METHOD = RegretNet(steps=4000, depth=2)
LIGHT = {"types": 64, "min_rounds": 2, "max_rounds": 2}
REPORTS = np.array([[[7.0], [9.0]], [[3.0], [6.0]]]), np.array([[np.inf, 4.0]] * 2)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, regretnet.train(DISCRETE, METHOD, seed=101, output_dir=folder)


def test_a_short_run_approaches_the_optimum_of_the_discrete_setting(finished):
    found = regretnet.audit(finished[1].auction, DISCRETE)
    assert found.revenue.mean == pytest.approx(4.65146, rel=5e-3)
    assert found.regret.mean < 5e-5
    assert found.ir_violation.largest == found.budget_violation.largest == 0


def test_a_short_bic_run_earns_more_than_any_dsic_auction():
    setting = dataclasses.replace(DISCRETE, budgets=Discrete((4,)), incentives="bic")
    dsic = regretnet.known_optimum(dataclasses.replace(setting, incentives="dsic"))
    found = regretnet.audit(regretnet.train(setting, METHOD, seed=101).auction, setting)
    assert dsic.revenue < found.revenue.mean
    assert found.revenue.mean == pytest.approx(regretnet.known_optimum(setting).revenue, rel=1e-2)
    assert max(found.regret.mean, found.ir_violation.mean) < 5e-5
    assert found.budget_violation.largest == 0


def test_a_short_run_with_private_budgets_approaches_che_and_gale():
    setting = Setting(1, 1, Uniform(0, 1), Uniform(0, 1))
    method = RegretNet(steps=1500, depth=2, value_samples=12, budget_samples=12, last_penalty=200)
    trained = regretnet.train(setting, method, seed=101)
    found = regretnet.audit(trained.auction, setting, **LIGHT)
    assert found.revenue.mean == pytest.approx(0.193326, rel=0.06)
    assert trained.history[-1]["regret"] < found.regret.mean < 3e-3


def test_training_finds_most_of_the_regret_of_many_items():
    setting = Setting(2, 6, Uniform(0, 1))
    method = RegretNet(steps=300, width=16, depth=2, value_samples=24, ascent_steps=5)
    trained = regretnet.train(setting, method, seed=101)
    found = regretnet.audit(trained.auction, setting, **LIGHT)
    assert found.revenue.mean > 2
    assert found.regret.mean < 2 * np.mean([row["regret"] for row in trained.history[-10:]])


def test_a_size_at_which_training_would_miss_the_lies_is_refused():
    with pytest.raises(regretnet.RegretNetError, match="at most 2 items"):
        regretnet.train(Setting(2, 3, Uniform(0, 1), incentives="bic"))


def test_products_keep_full_precision_and_the_process_keeps_its_own(finished):
    _, init, advance, _ = training._compile(DISCRETE, METHOD)
    key = jax.random.key(0)
    step = advance.trace(jax.eval_shape(init, key), key, 0, 1).jaxpr
    for program in map(str, (step, jax.make_jaxpr(finished[1].auction)(*REPORTS))):
        assert program.count("dot_general") == program.count("precision=(Precision.HIGHEST") > 0
    assert jax.config.jax_default_matmul_precision is None


def test_an_option_that_xla_lacks_is_left_out():
    assert compiling.jit(lambda x: 2 * x, (*compiling.BRIEF, ("xla_no_such_option", 1)))(3) == 6


def test_the_papers_method_earns_revenue_with_small_violations_under_bic():
    setting = dataclasses.replace(DISCRETE, incentives="bic")
    method = PaperRegretNet(steps=800, batch=16, misreports=6, opponents=8, learning_rate=3e-3)
    found = regretnet.audit(regretnet.train(setting, method, seed=101).auction, setting)
    assert found.revenue.mean == pytest.approx(4.835, rel=0.2)
    assert found.regret.mean + found.ir_violation.mean + found.budget_violation.mean < 0.1


def test_an_interrupted_run_resumes_to_the_same_result(finished, tmp_path):
    def interrupt(row):
        if row["progress"] > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        regretnet.train(DISCRETE, METHOD, seed=101, output_dir=tmp_path, log=interrupt)
    with pytest.warns(UserWarning, match="stopped at step 1640 of 4000"):
        early = regretnet.load(tmp_path)(*REPORTS)[1]
    assert early.any() and (early != finished[1].auction(*REPORTS)[1]).any()
    rows = []
    regretnet.train(DISCRETE, METHOD, seed=101, output_dir=tmp_path, log=rows.append)
    assert rows == finished[1].history
    assert (tmp_path / CHECKPOINT_FILE).read_bytes() == (finished[0] / CHECKPOINT_FILE).read_bytes()


def test_load_returns_the_trained_auction(finished):
    loaded, trained = regretnet.load(str(finished[0]))(*REPORTS), finished[1].auction(*REPORTS)
    assert [part.shape for part in loaded] == [(2, 2, 1), (2, 2)]
    for part, expected in zip(loaded, trained, strict=True):
        np.testing.assert_array_equal(part, expected)


@pytest.mark.parametrize(
    "change",
    [{"setting": Setting(1, 1, Uniform(0, 1))}, {"method": PaperRegretNet()}, {"seed": 102}],
)
def test_a_checkpoint_of_another_run_is_refused(finished, change):
    run = {"setting": DISCRETE, "method": METHOD, "seed": 101} | change
    with pytest.raises(CheckpointError, match=f"another {next(iter(change))}"):
        regretnet.train(**run, output_dir=finished[0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: b"not a checkpoint", "damaged"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], "damaged"),
        (lambda data: serialization.msgpack_serialize({"format_version": 99}), "version 99"),
    ],
)
def test_a_spoilt_checkpoint_is_refused(finished, tmp_path, spoil, message):
    path = shutil.copytree(finished[0], tmp_path / "copy") / CHECKPOINT_FILE
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(CheckpointError, match=message):
        regretnet.load(path.parent)


def test_a_missing_checkpoint_is_named(tmp_path):
    with pytest.raises(CheckpointError, match="no checkpoint"):
        regretnet.load(tmp_path)


def test_multipliers_rise_by_rho_times_the_mean_violation_after_each_inner_run():
    multipliers, seen = Multipliers(jnp.array([[1.0, 5.0]]), jnp.zeros((1, 2))), []
    for step, violation in enumerate([0.1, 0.3, 0.5, 0.5]):
        violations = jnp.array([[violation, 0.0]])
        multipliers = update_multipliers(multipliers, violations, jnp.array(step), rho=10, every=2)
        seen.append(multipliers.weights[0])
    np.testing.assert_allclose(seen, [[1, 5], [3, 5], [3, 5], [8, 5]], rtol=1e-6)
    penalty = augmented_penalty(multipliers, jnp.array([[0.5, 1.0]]), rho=4)
    assert penalty == pytest.approx(8 * 0.5 + 5 + 2 * (0.25 + 1))
