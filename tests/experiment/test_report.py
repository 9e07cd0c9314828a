import csv
import json
import re
from pathlib import Path

import pytest

from mtica.experiment import cli as train_cli
from mtica.experiment.report import cli, figures, formats, tables
from mtica.experiment.report.runs import read_runs
from mtica.experiment.report.study import arrange, compare

MRVM = {"_target_": "mtica.simulation.Mrvm", "local": 3, "regional": 4, "national": 3, "items": 98}


def write_run(folder, mechanism, seed, efficiency, auction="mrvm_10", **changes):
    config = {
        "auction": MRVM,
        "mechanism": {"_target_": mechanism},
        "seed": seed,
        "queries": {"init": 1, "round": 1, "max": 10},
        "solver": "cbc",
        "payments": True,
        "noise": 0.0,
        "measure_rounds": True,
    }
    config["auction"] = MRVM | changes.pop("size", {})
    record = {
        "format_version": 1,
        "family": "spectrum",
        "names": {"auction": auction, "mechanism": mechanism},
        "overridden": [],
        "config": config | changes.pop("config", {}),
        "efficiency": efficiency,
        "welfare": 100 * efficiency,
        "optimal_welfare": 100.0,
        "optimum_gap": 0.0,
        "revenue": 10.0,
        "mape": 0.5,
        "seconds": 1.0,
        "rounds": [{"queries": q, "efficiency": efficiency * q / 2, "mape": 1 / q} for q in (1, 2)],
    }
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(record | changes))


def efficiency_table(root):
    table = tables.spectrum_tables(arrange(read_runs(root)[0]), "mlca")[0]
    return {row[0].text: dict(zip(table.header, row, strict=True)) for row in table.rows}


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
    row = efficiency_table(tmp_path)["mrvm_10"]
    assert row["mlca"] == tables.Cell("0.300 ± 0.158")
    assert row["mtica"] == tables.Cell("≥ 0.375 ± 0.198 †", bold=True)
    assert row["mlca (published)"].text == "0.464 ± 0.067"


def test_runs_of_several_versions_in_one_cell_are_named(tmp_path):
    write_run(tmp_path / "a", "mlca", 1, 0.1, versions={"mtica": "0.1.0"})
    write_run(tmp_path / "b", "mlca", 2, 0.1, versions={"mtica": "0.1.0"})
    write_run(tmp_path / "c", "mtica", 1, 0.1, versions={"mtica": "0.1.0"})
    write_run(tmp_path / "d", "mtica", 2, 0.2, versions={"mtica": "0.2.0"})
    problems = arrange(read_runs(tmp_path)[0]).problems
    assert problems == ["mtica on mrvm_10: mixes runs of mtica 0.1.0, 0.2.0"]


def test_different_configs_are_never_averaged(tmp_path):
    write_run(tmp_path / "a", "mlca", 1, 0.1)
    write_run(tmp_path / "b", "mlca", 2, 0.2, size={"items": 196})
    write_run(tmp_path / "c", "mlca", 3, 0.3, config={"noise": 0.1})
    write_run(tmp_path / "d", "mlca", 4, 0.4, config={"mechanism": {"_target_": "mlca", "k": 2}})
    rows = efficiency_table(tmp_path)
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
        mechanism = {"prior": {"simulator": MRVM | {"items": items}}}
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
        "wandb.mode=disabled",
        "output_dir=b",
    ]
    assert command(train_cli.main, "-m", "hydra/launcher=basic", *settings).status == 0
    ((name, result),) = results("b").items()
    assert result["names"] == {"auction": "budget_discrete", "mechanism": "regretnet"}

    # Queries do not apply to this family, so this is the same run.
    again = command(train_cli.main, *settings[:-1], f"output_dir=b/{name}", "queries.max=5")
    assert "Already finished" in again.out
    assert re.search(rf"Revenue +{result['revenue']:.6g}", again.out)
    page, problems = cli.write_report(Path("b"))
    assert not problems
    assert f"<td>{result['revenue']:.4f}</td>" in page.read_text()


def test_names_stay_text_in_every_format(tmp_path):
    name = r"=<i>$\x_1$|%"
    audit = {"optimal_revenue": 11.0, "regret": 0.0, "ir_violation": 0.0, "budget_violation": 0.0}
    write_run(tmp_path / "a", name, 1, 0.5, family="revenue", **audit)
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
