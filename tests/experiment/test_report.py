import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

from mtica.experiment import cli as train_cli
from mtica.experiment.report import cli, figures, formats, tables
from mtica.experiment.report.runs import read_runs
from mtica.experiment.report.statistics import compare, mean_interval, share
from mtica.experiment.report.study import arrange

MRVM = {"_target_": "mtica.simulation.Mrvm", "local": 3, "regional": 4, "national": 3, "items": 98}
RELEASED = Path(__file__).with_name("version_1")


def write_run(folder, mechanism, seed, efficiency, auction="mrvm_10", family="spectrum", **changes):
    record = json.loads((RELEASED / family / "result.json").read_text())
    record["config"] |= {
        "auction": MRVM | changes.pop("size", {}),
        "mechanism": {"_target_": mechanism},
        "seed": seed,
        "queries": {"init": 1, "round": 1, "max": 10},
    } | changes.pop("config", {})
    names = {
        "auction": auction,
        "mechanism": mechanism,
        "bidders": changes.pop("bidders", "truthful"),
    }
    record |= {"names": names, "overridden": []}
    if family == "spectrum":
        record |= {"efficiency": efficiency, "welfare": 100 * efficiency, "optimal_welfare": 100.0}
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(record | changes))


def rounds(*points):
    blank = {"round": 0, "welfare": None, "mape": None, "mape_left_out": 0, "seconds": 0.0}
    return [blank | {"queries": queries, "efficiency": value} for queries, value in points]


def table(root, name):
    study = arrange(read_runs(root)[0])
    make = tables.revenue_tables if name.startswith("learnt") else tables.spectrum_tables
    (found,) = (each for each in make(study) if each.name == name)
    return {row[0].text: dict(zip(found.header, row, strict=True)) for row in found.rows}


def test_the_test_is_one_tailed_and_paired_by_seed():
    baseline = {seed: seed / 10 for seed in range(1, 8)}
    ours = {seed: baseline[seed] + seed / 1000 for seed in (6, 5, 4, 3, 2, 1)} | {9: 0.0}
    assert compare(ours, baseline) == pytest.approx((0.0035, 2**-6))
    assert compare(baseline, ours) == pytest.approx((-0.0035, 1))
    assert compare(baseline, baseline) == (0, 1)
    assert compare({9: 0.5}, baseline) is None


def test_table_1_has_means_marks_and_the_published_figures(tmp_path):
    for seed in range(1, 6):
        write_run(tmp_path / f"a{seed}", "mlca", seed, seed / 10)
        write_run(tmp_path / f"b{seed}", "mtica", seed, seed / 8, optimum_gap=0.01)
    row = table(tmp_path, "efficiency")["mrvm_10"]
    assert row["mlca"] == tables.Cell("0.300 ± 0.158")
    assert row["mtica"] == tables.Cell("≥ 0.375 ± 0.198 †", bold=True)
    assert row["mlca (published)"].text == "0.464 ± 0.067"


def test_intervals_are_students_and_those_of_a_share_cover_the_truth():
    # Student's 97.5% point with two degrees of freedom is 4.303.
    assert mean_interval({1: 1.0, 2: 2.0, 3: 3.0}) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-3)
    assert mean_interval({1: 1.0}) == (1, None)
    assert share({1: 1.0}, {1: 0.0}) is None
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        wholes = rng.uniform(1, 3, 10)
        parts = wholes * rng.normal(0.6, 0.1, 10)
        ratio, margin = share(dict(enumerate(parts)), dict(enumerate(wholes)))
        covered += abs(ratio - 0.6) <= margin
    assert 0.91 < covered / 400 < 0.98


def test_each_figure_is_tested_against_its_own_strongest_baseline(tmp_path):
    for seed in range(1, 6):
        for name, efficiency, revenue in [
            ("mlca", 0.5, 30),
            ("mt_mlca_f", 0.8, 9),
            ("mtica", 0.7, 40),
        ]:
            write_run(tmp_path / f"{name}{seed}", name, seed, efficiency, revenue=revenue)
    assert "†" not in table(tmp_path, "efficiency")["mrvm_10"]["mtica"].text
    row = table(tmp_path, "significance")["mrvm_10"]
    assert (row["Baseline"].text, row["mtica"]) == ("mt_mlca_f", tables.Cell("-0.100 (p=1.000)"))
    row = table(tmp_path, "revenue_significance")["mrvm_10"]
    assert (row["Baseline"].text, row["mtica"]) == ("mlca", tables.Cell("+10 (p=0.031)", True))


def test_a_learnt_auction_is_tested_against_the_baseline_that_earns_most(tmp_path):
    write_run(tmp_path / "a", "regretnet", 1, None, family="revenue", revenue=4.0)
    (row,) = table(tmp_path, "learnt_significance").values()
    assert (row["Baseline"].text, row["Gain"].text) == ("linear_program", "-0.6515 (p=1.000)")


def test_revenue_is_a_share_of_true_vcg_and_of_the_optimum(tmp_path):
    for seed, revenue in enumerate([10, 20, 30]):
        write_run(
            tmp_path / str(seed), "mtica", seed, 0.9, revenue=revenue, vcg_revenue=2 * revenue
        )
    assert table(tmp_path, "revenue_of_vcg")["mrvm_10"]["mtica"].text == "50.0% ± 0.0%"
    assert table(tmp_path, "revenue_of_optimum")["mrvm_10"]["mtica"].text == "20.0% ± 24.8%"


def test_the_gain_from_lying_is_paired_with_the_truthful_run_of_the_same_seed(tmp_path):
    lie = {"bidders": "bluff", "config": {"bidders": {"_target_": "Bluff", "who": 0}}}
    for seed, utility in enumerate([10, 30, 500]):
        values = {"true_values": [utility + 5, 7], "payments": [5, 1]}
        write_run(tmp_path / f"t{seed}", "mtica", seed, 0.9, **values)
        write_run(
            tmp_path / f"n{seed}",
            "mtica",
            seed,
            0.9,
            config={"noise": 0.1},
            true_values=[1, 1],
            payments=[0, 0],
        )
        if seed < 2:
            values = {"true_values": [utility * 1.1 + 2, 0], "payments": [2, 0], "liars": [0]}
            write_run(tmp_path / f"l{seed}", "mtica", seed, 0.8, **values, **lie)
    ((label, row),) = table(tmp_path, "gain_from_lying").items()
    assert (label, row["mtica"].text) == ("mrvm_10, bidders=bluff, noise=0.0", "+10.0% ± 0.0%")
    assert table(tmp_path, "efficiency")[label]["mlca (published)"].text == ""


def test_a_curve_averages_all_seeds_though_their_rounds_differ_in_cost(tmp_path):
    write_run(tmp_path / "a", "mtica", 1, 0.9, rounds=rounds((2, 0.2), (4, 0.6)))
    write_run(tmp_path / "b", "mtica", 2, 0.9, rounds=rounds((2, 0.4), (3, 0.6), (4, 0.8)))
    plots = {plot.name: plot for plot in figures.spectrum_plots(arrange(read_runs(tmp_path)[0]))}
    axes = plots["efficiency_by_queries"].figure.axes[0]
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[2, 0.3], [3, 0.4], [4, 0.7]])
    band = axes.collections[0].get_paths()[0].vertices
    assert band[band[:, 0] == 4, 1].max() == pytest.approx(0.7 + 12.706 * 0.1, rel=1e-3)


def test_releases_share_a_row_despite_moved_classes_and_new_keys_but_no_column(tmp_path):
    write_run(tmp_path / "a", "mtica", 1, 0.1)
    moved = {"_target_": "mtica.simulation.sats.Mrvm", "added": 1}
    write_run(tmp_path / "b", "mtica", 2, 0.2, size=moved, versions={"mtica": "0.4.0"}, code="ab")
    ((label, row),) = table(tmp_path, "efficiency").items()
    assert label == "mrvm_10"
    assert row["mtica, release=0.2.0"].text == "0.100 (n=1)"
    assert row["mtica, release=0.4.0+ab"].text == "0.200 (n=1)"


def test_different_configs_are_never_averaged(tmp_path):
    write_run(tmp_path / "a", "mlca", 1, 0.1)
    write_run(tmp_path / "b", "mlca", 2, 0.2, size={"items": 196})
    write_run(tmp_path / "c", "mlca", 3, 0.3, config={"noise": 0.1})
    write_run(tmp_path / "d", "mlca", 4, 0.4, config={"mechanism": {"_target_": "mlca", "k": 2}})
    rows = table(tmp_path, "efficiency")
    assert {
        setting: [row[column].text for column in ("mlca", "mlca, k=2", "mlca (published)")]
        for setting, row in rows.items()
    } == {
        "mrvm_10, items=98, noise=0.0": ["0.100 (n=1)", "0.400 (n=1)", "0.464 ± 0.067"],
        "mrvm_10, items=98, noise=0.1": ["0.300", "", ""],
        "mrvm_10, items=196, noise=0.0": ["0.200", "", "0.535 ± 0.092"],
    }


def test_a_mechanism_that_refers_to_its_auction_is_one_column(tmp_path):
    for items in (98, 196):
        part = {"simulator": MRVM | {"items": items}}
        mechanism = {"prior": part, "phases": [part]}
        size = {"items": items}
        write_run(tmp_path / str(items), "m", 1, 0.9, size=size, config={"mechanism": mechanism})
    assert list(arrange(read_runs(tmp_path)[0]).mechanisms) == ["m"]


def test_figure_1_plots_the_means_beside_the_published_ones(tmp_path):
    double = {"local": 6, "regional": 8, "national": 6}
    for seed in (1, 2):
        write_run(tmp_path / f"a{seed}", "mlca", seed, seed / 10)
        write_run(tmp_path / f"b{seed}", "mlca", seed, seed / 5, "mrvm_20", size=double)
    plots = {plot.name: plot for plot in figures.spectrum_plots(arrange(read_runs(tmp_path)[0]))}
    ours, theirs = plots["efficiency_by_bidders"].figure.axes[0].lines
    assert plots["efficiency_by_bidders"].figure.axes[0].get_title() == "MRVM"
    assert list(ours.get_xdata()) == [10, 20]
    assert list(ours.get_ydata()) == pytest.approx([0.15, 0.3])
    assert list(theirs.get_ydata()) == [0.464, 0.444]


def test_a_sweep_is_reported_with_its_missing_and_damaged_runs(train, command, results):
    Path("fail-2").touch()
    train("seed=range(1,8)", "output_dir=b", sweep=True)
    finished = results("b")
    sound, missing, cut, wrong, *_ = (Path("b", name, "result.json") for name in finished)
    missing.unlink()
    cut.write_text(cut.read_text()[:100])
    wrong.write_text(json.dumps(json.loads(wrong.read_text()) | {"efficiency": "high"}))
    Path("b/z").mkdir()
    Path("b/z/result.json").write_bytes(sound.read_bytes())

    done = command(cli.main, "b")
    assert done.status == 0
    page = Path("b/report/index.html").read_text()
    for problem in (
        r"seed2-\w+: failed: a bug",
        r"seed3-\w+: missing",
        r"seed4-\w+: damaged",
        r"seed5-\w+: damaged",
        r"z: repeats \S+seed1",
    ):
        assert re.search(problem, page)
        assert re.search(problem, done.err)
    rows = list(csv.DictReader(Path("b/report/runs.csv").read_text().splitlines()))
    assert [row["seed"] for row in rows] == ["1", "6", "7"]
    efficiency = finished[sound.parent.name]["efficiency"]
    assert float(rows[0]["efficiency"]) == pytest.approx(efficiency, rel=1e-5)
    assert Path("b/report/figures/efficiency.pdf").read_bytes().startswith(b"%PDF")
    assert set(re.findall(r'(?:src|href)="(#|\w+:)', page)) == {"#", "data:"}


def test_a_revenue_sweep_reaches_the_report(command, results):
    settings = [
        "auction=budget_discrete",
        "mechanism.steps=20",
        "audit.baselines=false",
        "wandb.mode=disabled",
        "output_dir=b",
    ]
    assert command(train_cli.main, "-m", "hydra/launcher=basic", *settings).status == 0
    ((name, result),) = results("b").items()
    assert result["names"]["mechanism"] == "regretnet"

    # Queries do not apply to this family, so this is the same run.
    again = command(train_cli.main, *settings[:-1], f"output_dir=b/{name}", "queries.max=5")
    assert "Already finished" in again.out
    assert re.search(rf"Revenue +{result['revenue']:.6g}", again.out)
    page, problems = cli.write_report(Path("b"))
    assert not problems
    assert f"<td>{result['revenue']:.4f}</td>" in page.read_text()


def test_names_stay_text_in_every_format(tmp_path):
    name = r"=<i>$\x_1$|%"
    write_run(tmp_path / "a", name, 1, 0.5, family="revenue")
    page, problems = cli.write_report(tmp_path)
    report = page.parent
    assert not problems
    assert "<i>" not in page.read_text()
    assert f",'{name}," in (report / "runs.csv").read_text()
    latex = r"=\textless{}i\textgreater{}\$\textbackslash{}x\_1\$\textbar{}\%"
    assert latex in (report / "tables/learnt_auctions.tex").read_text()
    assert r"=\<i>\$\\x_1\$\|%" in (report / "tables/learnt_auctions.md").read_text()
    assert [path.name for path in report.glob("figures/*.png")] == ["revenue_by_regret.png"]
    assert formats.as_csv([{"gain": -0.5}]) == "gain\n-0.5\n"


def test_bad_arguments_get_one_line(command, workplace):
    assert command(cli.main, "nowhere").err == "error: there are no runs in nowhere\n"
    write_run(workplace / "b/a", "mlca", 1, 0.5)
    assert "unknown baseline 'mcla'" in command(cli.main, "b", "--baseline", "mcla").err


def test_efficiency_and_revenue_stand_side_by_side_and_times_leave_out_compiling(tmp_path):
    for most in (10, 20):
        figures_ = {"revenue": 2.0 * most, "seconds": 9.0, "compile_seconds": 7.0}
        config = {"queries": {"init": 1, "round": 1, "max": most}}
        write_run(tmp_path / str(most), "cca", 1, most / 25, config=config, **figures_)
    plots = {plot.name: plot for plot in figures.spectrum_plots(arrange(read_runs(tmp_path)[0]))}
    efficiency, revenue = plots["efficiency_and_revenue"].figure.axes
    np.testing.assert_allclose(efficiency.lines[0].get_xydata(), [[10, 0.4], [20, 0.8]])
    np.testing.assert_allclose(revenue.lines[0].get_xydata(), [[10, 0.2], [20, 0.4]])
    assert {row["cca"].text for row in table(tmp_path, "run_seconds").values()} == {"2.0"}
