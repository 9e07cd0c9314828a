import json
import re
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import filelock
import hydra
import numpy as np
import pytest
from omegaconf import OmegaConf

from mtica.experiment import cli, parts, records
from mtica.experiment.plan import parse
from mtica.experiment.report import published, tables
from mtica.experiment.report.runs import read_runs
from mtica.experiment.report.study import arrange


def test_a_run_writes_and_prints_a_consistent_result(train, results):
    done = train("output_dir=a", "seed=2", "queries.max=6")
    result = results()["a"]

    assert done.status == 0
    assert result["format_version"] == 2
    assert result["names"] == {
        "auction": "toy",
        "mechanism": "random_partitions",
        "bidders": "truthful",
    }
    assert result["config"]["queries"] == {"init": 1, "round": 1, "max": 6}
    weights = np.random.default_rng(2).random((3, 3)).repeat([4, 3, 2], axis=1)
    values = [weights[bidder, items].sum() for bidder, items in enumerate(result["allocation"])]
    assert result["welfare"] == pytest.approx(sum(values))
    assert result["efficiency"] == pytest.approx(sum(values) / weights.max(axis=0).sum())
    assert result["revenue"] == pytest.approx(sum(result["payments"]))
    assert [played["queries"] for played in result["rounds"]] == [1, 2, 3, 4, 5, 6]
    assert result["rounds"][-1]["efficiency"] == pytest.approx(result["efficiency"])
    assert f"Efficiency  {result['efficiency']:.4f} of the optimum" in done.out
    assert "query" in done.err

    sold = [item for items in result["allocation"] for item in items]
    assert len(set(sold)) == len(sold)
    assert sum(map(bool, result["allocation"])) > 1
    for items, value, reports in zip(result["allocation"], values, result["reports"], strict=True):
        assert len(reports) == 6
        assert not items or {"items": items, "value": pytest.approx(value)} in reports


def test_an_open_optimum_gives_efficiency_against_the_bound(train, results):
    done = train("output_dir=a", "auction.slack=0.25")
    result = results()["a"]
    assert result["optimum_gap"] == pytest.approx(0.2)
    assert result["efficiency"] == pytest.approx(
        result["welfare"] / result["optimal_welfare"] / 1.25
    )
    assert "against the bound" in done.out


def test_the_switches_reach_the_auction(train, results):
    train("output_dir=plain")
    train("output_dir=lean", "payments=false", "measure_rounds=false", "solver=highs")
    train("output_dir=noisy", "noise=0.1")
    lean, noisy, plain = results().values()
    assert lean["efficiency"] == pytest.approx(plain["efficiency"])
    assert lean["payments"] is lean["revenue"] is lean["rounds"][0]["efficiency"] is None
    assert noisy["reports"][0][0]["value"] != plain["reports"][0][0]["value"]


@pytest.mark.parametrize(
    ("rule", "share"),
    [
        ("bid", 1),
        ("toy_parts.share_of_bid", 0.5),
        ("{_target_:toy_parts.share_of_bid,share:0.25}", 0.25),
    ],
)
def test_the_payment_rule_is_a_setting(train, results, rule, share):
    done = train("output_dir=a", f"payment_rule={rule}")
    assert done.status == 0, done.err
    result = results()["a"]
    assert result["payments"] == pytest.approx([share * v for v in result["reported_values"]])
    assert ("payment_rule" in result["files"]) == (rule != "bid")


def test_bids_are_recorded_with_their_cost_their_certificate_and_true_vcg(train, results):
    done = train("output_dir=a", "mechanism=simple_bids", "queries.max=6", "vcg_revenue=true")
    assert done.status == 0, done.err
    result = results()["a"]
    weights = np.random.default_rng(1).random((3, 3)).repeat([4, 3, 2], axis=1)
    for own, demands in zip(weights, result["demands"], strict=True):
        assert demands
        for demand in demands:
            prices = np.repeat(demand["prices"], [4, 3, 2])
            assert demand["items"] == np.flatnonzero(own > prices).tolist()
    spent = [played["queries"] for played in result["rounds"]]
    assert (spent[0], spent[-1]) == (2, 6)
    assert 0 < result["certified_efficiency"] <= result["efficiency"] + 1e-9
    assert result["vcg_revenue"] == pytest.approx(np.sort(weights, axis=0)[-2].sum())
    assert "by the answers alone" in done.out
    assert "of true VCG" in done.out


def test_what_the_fits_say_of_themselves_reaches_the_result_and_the_report(train, results):
    done = train("output_dir=a", "+mechanism.learner._target_=toy_parts.Shaky")
    assert done.status == 0, done.err
    result = results()["a"]
    assert result["fits"] == {"count": 3, "converged": 2, "discarded": {"reports": 6}}
    assert result["rounds"][0]["fit"] == {
        "converged": False,
        "network": None,
        "steps": 7,
        "discarded": {"reports": 1},
    }
    assert 0 < result["coverage"] == result["rounds"][-1]["coverage"] < 1
    assert "2 of 3 converged; discarded 6 reports" in done.out
    shown = tables.spectrum_tables(arrange(read_runs(Path("a"))[0]))
    (row,) = next(table.rows for table in shown if table.name == "fits")
    assert [cell.text for cell in row[1:]] == ["2 of 3", "6 reports"]


def test_a_lie_is_recorded_with_who_told_it_and_the_true_values(train, results):
    train("output_dir=a")
    done = train("output_dir=b", "bidders=scale", "bidders.who=1", "bidders.factor=10")
    truthful, lying = results().values()
    assert (truthful["liars"], lying["liars"]) == ([], [1])
    assert lying["reported_values"] == pytest.approx(np.array(lying["true_values"]) * [1, 10, 1])
    assert lying["true_values"][1] > 0
    assert "followed by bidder 1" in done.out


def test_rules_bind_and_welfare_is_net_of_reserves(train, results):
    done = train("output_dir=a", "auction=bands", "rules.reserve=0.5", "rules.caps=[{most:9}]")
    assert done.status == 0, done.err
    result = results()["a"]
    won = [len(items) for items in result["allocation"]]
    assert 0 < max(won) <= 9
    assert result["revenue"] >= result["reserves"] == 0.5 * sum(won)
    assert result["welfare"] == pytest.approx(sum(result["true_values"]) - result["reserves"])


def test_a_key_that_old_runs_lack_defaults_to_what_new_runs_get():
    with hydra.initialize_config_dir(str(cli.CONF), version_base="1.3"):
        config = parse(hydra.compose("config"))
    old = records.load(Path(__file__).with_name("version_1") / "spectrum").header.config
    given = {name: getattr(config, name) for name in ("auction", "mechanism", "queries", "wandb")}
    assert replace(old, output_dir=None, **given) == config


def test_a_finished_result_is_shown_again_and_never_overwritten(train):
    first = train("output_dir=a")
    before = Path("a/result.json").read_bytes()

    again = train("output_dir=./a", "wandb.project=other", "time_limit=5")
    assert again.out.splitlines()[:-1] == first.out.splitlines()[:-1]
    assert "Already finished" in again.out
    other = train("output_dir=a", "seed=2")
    assert other.status == 1
    assert "another seed" in other.err
    assert Path("a/result.json").read_bytes() == before

    Path("a/result.json").write_bytes(before[:50])
    assert "cannot be read" in train("output_dir=a").err
    assert Path("a/result.json").read_bytes() == before[:50]


def test_default_folders_do_not_collide(train, results):
    train()
    train("queries.max=2")
    assert len(results("runs")) == 2


@pytest.mark.parametrize(
    ("typed", "folder"),
    [("1.10", "1.10"), ("007", "007"), ("runs/Zürich", "runs/Zürich"), ("'a,b'", "a,b")],
)
@pytest.mark.parametrize("sweep", [False, True])
def test_output_dir_is_taken_as_typed(train, results, typed, folder, sweep):
    assert train(f"output_dir={typed}", sweep=sweep).status == 0
    (result,) = results(folder).values()
    assert result["config"]["output_dir"] == folder


def test_a_folder_that_yaml_reads_as_a_number_is_refused(train):
    Path("conf/experiment").mkdir()
    Path("conf/experiment/mine.yaml").write_text("# @package _global_\noutput_dir: 1.10\n")
    assert "read as the number 1.1; put it in quotes" in train("experiment=mine").err


def test_two_runs_cannot_share_a_folder(train, results):
    with filelock.FileLock("a/.lock"):
        assert "another run is writing to a" in train("output_dir=a").err
    assert not results()


def test_a_failed_solve_saves_the_reports_and_no_result(train, results):
    done = train("output_dir=a", "mechanism.rule._target_=toy_parts.StuckRule")
    assert done.status == 1
    assert "the solver hung; nobody is charged" in done.err
    assert "Traceback" not in done.err
    assert not results()
    assert list(map(len, json.loads(Path("a/failure.json").read_text())["reports"])) == [2, 2, 2]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("auction=nope", "unknown auction 'nope'; choose from"),
        ("auction=mrvm_10 auction.items=100", "multiple of 98"),
        ("auction=mrvm_10 auction.items=many", "items='many'"),
        ("auction=mrvm_50_local auction.local=0", "bidders"),
        ("auction._target_=no_such.Thing", "No module named 'no_such'"),
        ("queries.init=4", "queries.init (4) is above queries.max (3)"),
        ("sede=3", "unknown setting 'sede'"),
        ("+sede=3", "unknown setting 'sede'"),
        ("seed=-1", "seed=-1"),
        ("seed=1,2", "add -m"),
        ("seed", "write key=value"),
        ("auction.backend=Zürich", "write \"auction.backend='Zürich'\""),
        ("output_dir=Zürich,Bern", "to sweep \"output_dir='Zürich','Bern'\""),
        ("queries.max=501", "queries: max=501"),
        ("payment_rule=second", "choose from vcg, core, bid"),
        ("rules.reserve=-1", "rules: reserve"),
        ("bidders=scale bidders.factor=much", "bidders: factor='much'"),
        ("seed=${nope}", "'nope' not found"),
        ("solver=gurobi", "'cbc' or 'highs'"),
        ("mechanism=mlca mechanism.learner.steps=0", "mechanism.learner: steps=0"),
        (
            "+mechanism.learner._target_=toy_parts.slow_rule +mechanism.marginal_economies=0",
            "marginal_economies=0",
        ),
        ("auction=budget_single", "the mechanism is for spectrum auctions"),
        ("mechanism=regretnet", "the mechanism is for revenue auctions"),
        ("auction=budget_single mechanism=regretnet auction.incentives=x", "incentives"),
        (
            "mechanism=mlca mechanism.learner.steps=0 ~mechanism.rule "
            "+mechanism.rule={_target_:toy_parts.slow_rule}",
            "steps=0",
        ),
    ],
)
def test_a_bad_setting_gets_one_line_before_any_work(train, workplace, settings, cause):
    done = train(*settings.split())
    assert done.status == 1
    assert len(done.err.splitlines()) == 1
    assert cause in done.err
    assert {path.name for path in workplace.iterdir()} <= {"conf", "toy_parts.py", "__pycache__"}


def test_every_built_in_option_is_valid_and_the_paper_has_its_16_settings():
    def checked(*overrides):
        config = parse(hydra.compose("config", list(overrides)))
        return config, parts.check(config)

    with hydra.initialize_config_dir(str(cli.CONF), version_base="1.3"):
        for path in (cli.CONF / "auction").glob("*.yaml"):
            # The others need a user's input.
            if not re.search(r"\?\?\?|path: null", path.read_text()):
                checked(f"auction={path.stem}")
        for path in (cli.CONF / "mechanism").glob("*.yaml"):
            auction = "budget_single" if "_target_: regretnet" in path.read_text() else "mrvm_10"
            checked(f"auction={auction}", f"mechanism={path.stem}")
        for path in (cli.CONF / "bidders").glob("*.yaml"):
            checked(f"bidders={path.stem}")
        for path in (cli.CONF / "experiment").glob("*.yaml"):
            swept = OmegaConf.load(path).hydra.sweeper.params
            for group in swept.keys() & {"auction", "mechanism", "bidders"}:
                options = {option.stem for option in (cli.CONF / group).iterdir()}
                assert set(swept[group].split(",")) <= options
        paper = hydra.compose("config", ["experiment=paper"], return_hydra_config=True)
        axes = {key: value.split(",") for key, value in paper.hydra.sweeper.params.items()}
        auctions = [checked(f"auction={name}")[0].auction for name in axes["auction"]]
    assert set(published.TABLE) == {
        (int(items), auction["local"], auction["regional"], auction["national"])
        for items in axes["auction.items"]
        for auction in auctions
    }


def test_an_offline_wandb_run_reads_back(train, results):
    train("output_dir=a", "wandb.mode=offline", "mechanism=mlca", "mechanism.learner.steps=5")
    result = results()["a"]

    def leet(*arguments):
        command = [sys.executable, "-m", "wandb", "leet", *arguments]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    (run,) = Path("a/wandb").glob("offline-run-*")
    rows = leet("history", run, "--keys", "efficiency,mape")["rows"]
    for key in ("efficiency", "mape"):
        assert [row[key] for row in rows] == pytest.approx([r[key] for r in result["rounds"]])
    assert leet("summary", run)["summary"]["revenue"] == pytest.approx(result["revenue"])
    assert socket.gethostname().encode() not in next(run.glob("*.wandb")).read_bytes()
