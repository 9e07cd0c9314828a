"""Submitting, correcting, closing and settling."""

import itertools
from decimal import Decimal

import numpy as np
import pytest

from mtica.live import engine, submission
from mtica.live.solving import Solving

NAMES = ["Firm A", "Firm B", "Firm C"]


def test_status_follows_partial_submissions(sale):
    first, second = (row["query"] for row in sale.rows()[:2])
    sale.ok("submit", sale.file(f"query,value\n{first},0\n{second},\n"))
    sale.ok("submit", sale.filled(only=["Firm B"]))
    status = sale.ok("status")
    assert "Round 1 of 5 is open, with 3 of 6 answers in" in status
    assert f"Firm A owes {second}\n" in status
    assert "Firm B" not in status
    assert sale.record.standing[first].value == 0


def test_submitting_twice_changes_nothing(new_sale):
    sale = new_sale().start("--queries", 4)
    part = sale.filled(
        only=["Firm A"], own=[("", "3 x north + 2 x south + 4 x hill", 140)], name="part.csv"
    )
    for make in (lambda: part, sale.filled, sale.filled):
        path = make()
        sale.ok("submit", path)
        before = sale.snapshot()
        assert "No new answers" in sale.ok("submit", path, part)
        assert sale.snapshot() == before
    assert sale.record.outcome


def test_all_bad_answers_are_listed_and_none_is_recorded(sale):
    ids = [row["query"] for row in sale.rows()]
    bad = ["many", "-1", "NaN", "inf", "1e400"]
    lines = ["query,value", f"{ids[0]},1", *map(",".join, zip(ids[1:], bad, strict=True)), "Q9,5"]
    one = sale.file("\n".join(lines), "one.csv")
    two = sale.file(f"query,value\n\n{ids[0]},2\n", "two.csv")
    message = sale.refused("submit", one, two, sale.root / "three.csv")
    for expected in [
        "8 problems",
        "one.csv, row 3: 'many' is not a number",
        "one.csv, row 4: '-1' is negative",
        "one.csv, row 5: 'NaN' is not a number",
        "one.csv, row 6: 'inf' is not a number",
        "one.csv, row 7: '1e400' is above the limit",
        "one.csv, row 8: unknown query 'Q9'",
        f"two.csv, row 3: two different answers to query {ids[0]}: 2 here, and 1 in {one}, row 2",
        "three.csv cannot be read",
    ]:
        assert expected in message


def test_a_row_must_agree_with_its_query(sale):
    query, _, bundle, _ = sale.rows()[0].values()
    text = f"query,bidder,bundle,value\n{query},Firm B,,1\n{query},,{bundle} + 1 x north,1\n"
    message = sale.refused("submit", sale.file(text))
    assert "was not put to 'Firm B'" in message
    assert "the bundle was changed" in message


def test_files_of_another_auction_are_refused(sale, new_sale):
    rehearsal = new_sale("same files and settings").start()
    assert not {*rehearsal.record.bidders} & {*sale.record.bidders}
    assert "unknown query" in sale.refused("submit", rehearsal.filled())
    only_own = sale.own("Firm A,hill,5", name=rehearsal.path("round-1/Firm-A-*.csv").name)
    assert "another auction" in sale.refused("submit", only_own)


def test_a_bidder_cannot_answer_for_a_rival(sale):
    forged = sale.filled(only=["Firm A"], own=[("Firm B", "4 x hill", 999)])
    assert "cannot answer for Firm B" in sale.refused("submit", forged)
    name = sale.path("round-1/Firm-A-*.csv").name
    assert "file of Firm A" in sale.refused("submit", sale.filled(only=["Firm B"], name=name))


def test_an_answer_can_be_corrected_while_its_round_is_open(sale):
    query = sale.rows()[0]["query"]
    sale.ok("submit", sale.file(f"query,value\n{query},10\n"))
    assert "--correct" in sale.refused("submit", sale.file(f"query,value\n{query},11\n"))
    sale.ok("submit", sale.file(f"query,value\n{query},11\n"), "--correct")
    assert [answer.value for answer in sale.record.answers] == [10, 11]
    sale.ok("close")
    late = sale.file(f"query,value\n{query},12\n")
    assert f"round 1 is closed, so the answer to {query} stays 11" in sale.refused(
        "submit", late, "--correct"
    )


def test_closing_without_a_late_bidder(sale):
    late = sale.filled(only=["Firm C"], name="late.csv")
    sale.ok("submit", sale.filled(only=NAMES[:2]))
    assert "missing from Firm C." in sale.ok("close")
    assert "nobody has answered in round 2" in sale.refused("close")
    assert "Round 2 of 5" in sale.ok("close", "--round", 1)
    assert "comes too late" in sale.refused("submit", late)
    assert {row["bidder"] for row in sale.rows()} == set(NAMES)
    assert "Round 3 of 5" in sale.ok("close", "--round", 2)


def test_own_bundles_win_and_settling_early_ends_the_auction(sale):
    late = sale.filled(name="late.csv")
    rows = "Firm A,2 x north + 1 x hill,10.1", "firm b,2 x North,7.2", "Firm C,1 x north,0.3"
    sale.ok("submit", sale.own(*rows, "Firm B,3 x north,7.5"))
    assert "Settled after round 1 of 5: 4 of 9 lots sold to 2 bidders" in sale.ok("settle")
    assert [list(row.values()) for row in sale.rows("outcome.csv")] == [
        ["Firm A", "2 x north + 1 x hill", "10.1", "7.2"],
        ["Firm B", "", "0.0", "0.0"],
        ["Firm C", "1 x north", "0.3", "0.0"],
    ]
    assert "is settled" in sale.refused("submit", late)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Firm A,2 x north + 2 x north,1", "the supply is 3"),
        ("Firm A,1 x west,1", "no item is named 'west'"),
        ("Firm A,0 x north,1", "holds no lot"),
        ("Firm Z,1 x north,1", "no bidder is named 'Firm Z'"),
        ("Firm A,1 x north,", "'1 x north' of Firm A has no value"),
        (",1 x north,1", "a value needs a query"),
    ],
)
def test_bad_own_bundles(sale, row, cause):
    assert cause in sale.refused("submit", sale.own(row))


def test_a_larger_bundle_valued_lower_is_accepted_and_pointed_out(sale):
    rows = "Firm A,3 x north + 1 x hill,5", "Firm A,3 x north,8", "Firm A,2 x south,1"
    out = sale.ok("submit", sale.own(*rows))
    assert out.count("Note:") == 1
    assert "('3 x north + 1 x hill') at 5, below the smaller" in out
    assert len(sale.record.answers) == 3


@pytest.mark.parametrize(
    ("options", "rounds"),
    [
        ([], [2, 2, 2, 2, 2]),
        (["--queries", 1], [1]),
        (["--queries", 5], [1, 2, 2]),
        (["--queries", 3, "--per-round", 1], [1, 1, 1]),
        (["--queries", 7, "--per-round", 4, "--first-round", 3], [3, 4]),
    ],
)
def test_every_bidder_is_asked_as_often_as_promised(new_sale, options, rounds):
    sale = new_sale().start(*options)
    sale.finish()
    for queries in sale.record.queries_by_bidder:
        assert [len(list(g)) for _, g in itertools.groupby(q.round for q in queries)] == rounds
        assert len({query.bundle for query in queries}) == sum(rounds)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--queries", 5, "--first-round", 2], "do not add up"),
        (["--queries", 501], "--queries must be"),
        (["--per-round", 0], "--per-round must be"),
        (["--seed", -1], "--seed must be"),
        (["--mechanism", "best"], "choose from"),
        (["--mechanism", "cca"], "without a value"),
    ],
)
def test_bad_settings(new_sale, options, cause):
    sale = new_sale()
    assert cause in sale.refused("start", *sale.inputs(), *options)


def test_one_item_is_a_second_price_auction(new_sale):
    sale = new_sale().start(items="item\nvase\n")
    bids = {"Firm A": "12.25", "Firm B": "30", "Firm C": "20.1"}
    outcome = sale.finish(lambda row: bids[row["bidder"]])
    assert list(outcome[1].values()) == ["Firm B", "1 x vase", "30.00", "20.10"]
    assert len(sale.record.queries) == 3


def test_one_bidder_wins_its_best_bundle_for_nothing(new_sale):
    sale = new_sale().start(bidders="bidder\nFirm A\n")
    (row,) = sale.finish()
    assert Decimal(row["value"]) == max(answer.value for answer in sale.record.answers)
    assert Decimal(row["payment"]) == 0


def test_nothing_is_sold_when_all_values_are_zero(sale):
    outcome = sale.finish(lambda row: 0)
    assert {(row["bundle"], row["value"], row["payment"]) for row in outcome} == {("", "0", "0")}


@pytest.mark.parametrize("seed", range(2))
def test_outcome_is_vcg_by_enumeration(new_sale, seed):
    sale = new_sale().start("--seed", seed, "--queries", 6)
    outcome, record = sale.finish(), sale.record
    bids = [[((0, 0, 0), 0)] for _ in NAMES]
    for query in record.queries:
        bids[query.bidder].append((query.bundle, record.standing[query.id].value))

    def welfare(bids):
        return max(
            sum(value for _, value in choice)
            for choice in itertools.product(*bids)
            if (np.sum([bundle for bundle, _ in choice], axis=0) <= [3, 2, 4]).all()
        )

    values = [Decimal(row["value"]) for row in outcome]
    assert sum(values) == welfare(bids)
    for i, row in enumerate(outcome):
        assert (
            Decimal(row["payment"]) == welfare(bids[:i] + bids[i + 1 :]) - sum(values) + values[i]
        )


def test_ties_do_not_depend_on_the_order_of_arrival(new_sale):
    rows = [f"{name},{bundle},5" for name in NAMES for bundle in ("3 x north", "2 x south")]
    outcomes = []
    for name, order in (("one", rows), ("two", rows[::-1])):
        sale = new_sale(name).start()
        for row in order:
            sale.ok("submit", sale.own(row))
        sale.ok("settle")
        assert "give the stored outcome" in sale.ok("replay")
        outcomes.append(sale.rows("outcome.csv"))
    assert outcomes[0] == outcomes[1]


def test_a_large_sale_allows_fewer_own_bundles_but_keeps_those_it_has(new_sale, monkeypatch):
    sale = new_sale().start("--queries", 4, items="item,supply\nx,50\ny,50\n")
    rows = [f"Firm A,{x} x x,{x}" for x in range(1, 6)]
    sale.ok("submit", sale.own(*rows[:4]))
    monkeypatch.setattr(submission, "_MAX_OWN_ENTRIES", 3 * sale.record.rules.market.caps.size)
    assert "at most 3 bundles" in sale.refused("submit", sale.own(*rows))
    sale.ok("settle")


def test_a_bidder_may_add_thousands_of_bundles(new_sale):
    sale = new_sale().start("--queries", 4, items="item,supply\nx,50\ny,50\n")
    rows = [f"Firm A,{x} x x + {y} x y,{x + y}" for x in range(1, 46) for y in range(1, 51)]
    message = sale.refused("submit", sale.own(*rows))
    assert "1 problem" in message
    assert "at most 2,000" in message
    sale.ok("submit", sale.own(*rows[:1200]))
    assert engine.state_of(sale.record, Solving()).reports.mask.sum() <= 52
    sale.ok("settle")
    assert sale.outcome()[0] == ["Firm A", "24 x x + 50 x y", "74", "0"]


def test_an_own_bundle_can_be_withdrawn_in_a_later_round(sale):
    everything = "Firm A,3 x north + 2 x south + 4 x hill"
    sale.ok("submit", sale.own(f"{everything},150"), sale.filled())
    assert sale.record.round == 2
    assert "--correct" in sale.refused("submit", sale.own(f"{everything},0"))
    assert "Note" not in sale.ok("submit", sale.own(f"{everything},0"), "--correct")
    sale.ok("settle")
    assert "150.00" not in sale.outcome()[0]


def test_nothing_is_settled_without_an_answer(new_sale):
    sale = new_sale().start("--queries", 1)
    for command in (["settle"], ["close", "--round", 1]):
        assert "nothing to settle" in sale.refused(*command)
    assert sale.finish()


def test_a_slip_in_the_last_answers_can_still_be_corrected(new_sale):
    sale = new_sale().start("--queries", 2, items="item,supply\nlot,2\n")

    def answers(slip):
        values = {"1 x lot": 40, "2 x lot": 70}
        return sale.filled(lambda r: slip.get((r["bidder"], r["bundle"]), values[r["bundle"]]))

    out = sale.ok("submit", answers({("Firm B", "1 x lot"): 400}))
    assert "Note: Firm B values the larger bundle" in out
    sale.ok("submit", answers({("Firm B", "1 x lot"): 41}), "--correct")
    assert "stays open" in sale.ok("status")
    assert not sale.record.outcome
    assert "Closed round 1.\nSettled" in sale.ok("close")
    assert sale.outcome()[1] == ["Firm B", "1 x lot", "41", "40"]


def test_a_first_bid_that_dwarfs_all_others_keeps_the_round_open(new_sale):
    sale = new_sale().start(items="item\nvase\n")
    sale.ok("submit", sale.own("Firm A,vase,7500"))
    out = sale.ok("submit", sale.own("Firm B,vase,80", "Firm C,vase,66"))
    assert "at 7500, over 20 times any other bid" in out
    assert not sale.record.outcome


def test_memory_bounds_the_budget_and_the_own_bundles_that_are_learnt_from(new_sale, monkeypatch):
    sale = new_sale()
    monkeypatch.setattr("mtica.market.Market.most_reports", 10)
    assert "allow at most 10 queries" in sale.run("start", *sale.inputs(), "--queries", 12).err
    sale.start().ok("submit", sale.own("Firm A,north,5"))
    for room, learnt in (11, 1), (10, 0):
        monkeypatch.setattr("mtica.market.Market.most_reports", room)
        state = engine.state_of(sale.record, Solving(None, None))
        assert state.reports.mask.sum() == learnt
