"""Reserves, caps, payment rules, ties and exact money, and what bidders are told of them."""

import pytest

TWO = "item\nbarn\nfield\n"


def settled(sale, *rows):
    sale.ok("submit", sale.own(*rows))
    out = sale.ok("settle")
    sale.ok("replay")
    return out


def test_the_reserve_is_the_sellers_own_bid(new_sale):
    sale = new_sale().start(items="item,reserve\nbarn,300\nfield,200.50\n")
    out = settled(sale, "Firm A,barn,410", "Firm B,barn,290", "Firm C,field,200")
    assert sale.outcome()[0] == ["Firm A", "1 x barn", "410.00", "300.00"]
    assert "Unsold: 1 x field." in out
    assert "300.00 is the reserve price" in sale.notice("A")
    assert "cannot win: its value is below the reserve of 200.5" in sale.notice("C")


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"bidders": "bidder,cap\nFirm A,2\nFirm B,\n"}, "3 against the cap of 2 on lots in all"),
        ({"caps": "items,max\n2.5 x x + y,5\n"}, "6 against the cap of 5 on 2.5 x x + 1 x y"),
        ({"caps": "items,max,bidder\ny,0,Firm A\n"}, "1 against the cap of 0 on 1 x y"),
        ({"items": "item,supply,min\nx,3,\ny,3,2\n"}, "1 x y, below the minimum of 2"),
    ],
)
def test_a_bid_that_breaks_a_rule_cannot_win(new_sale, inputs, reason):
    sale = new_sale().start(**{"items": "item,supply\nx,3\ny,3\n"} | inputs)
    out = sale.ok("submit", sale.own("Firm A,2 x x + y,90", "Firm A,x,20", "Firm B,2 x x,35"))
    assert reason in out
    assert reason in sale.notice("A")
    assert not list(sale.folder.glob("notices/Firm-B-*"))
    sale.ok("settle")
    assert [row[1] for row in sale.outcome()[:2]] == ["1 x x", "2 x x"]


@pytest.mark.parametrize("mechanism", ["random_queries", "random_partitions"])
def test_nobody_is_asked_what_it_may_not_win(new_sale, mechanism):
    sale = new_sale().start(
        *["--mechanism", mechanism, "--queries", 8, "--per-round", 4],
        items="item,supply,min\nx,5,2\ny,4,\n",
        bidders="bidder,cap\nA,4\nB,\nC,0\n",
        caps="items,max,bidder\n2 x x + y,9,\ny,0,B\n",
    )
    sale.finish()
    a, b, c = ({query.bundle for query in own} for own in sale.record.queries_by_bidder)
    assert len(a) == 8
    assert all(x != 1 and x + y <= 4 for x, y in a)
    assert (b, c) == ({(2, 0), (3, 0), (4, 0)}, set())


@pytest.mark.parametrize(
    ("rule", "payments", "why"),
    [
        ("vcg", ["11", "0"], "(the VCG rule)"),
        ("core", ["27.5", "16.5"], "(the core rule)"),
        ("bid", ["61", "33"], "every winner pays its bid"),
    ],
)
def test_payment_rules(new_sale, rule, payments, why):
    sale = new_sale().start("--payments", rule, items=TWO)
    settled(sale, "Firm A,barn,61", "Firm B,field,33", "Firm C,barn + field,44")
    assert [row[3] for row in sale.outcome()] == [*payments, "0"]
    notice = sale.notice("A")
    assert f"you pay {payments[0]}." in notice
    assert why in notice
    assert not any(rival in notice for rival in ("Firm B", "Firm C", "33", "44", "field"))
    assert "You win nothing" in sale.notice("C")


def test_a_core_price_between_cents_is_rounded_up(new_sale):
    bidders = "bidder\nA\nB\nC\nD\nE\n"
    sale = new_sale().start("--payments", "core", items="item\nx\ny\nz\n", bidders=bidders)
    settled(sale, "A,x,20", "B,y,20", "C,z,20", "D,x + y + z,10", "E,x + y,0.1234567")
    assert [row[3] for row in sale.outcome()] == ["3.34"] * 3 + ["0.00"] * 2


def test_money_is_exact(new_sale):
    sale = new_sale().start(items=TWO)
    settled(sale, "Firm A,barn,1e15", "Firm A,field,1e15", "Firm B,barn,0.07")
    assert [row[1::2] for row in sale.outcome()[:2]] == [
        ["1 x field", "0.00"],
        ["1 x barn", "0.00"],
    ]

    sale = new_sale("digits").start(items=TWO)
    rows = "Firm A,barn,999999999999999.99", "Firm B,barn,999999999999999.98"
    out = settled(sale, *rows, "Firm C,barn,0.142857142857143", "Firm C,field,70.3")
    assert [row[2:] for row in sale.outcome()] == [
        ["999999999999999.99", "999999999999999.98"],
        ["0.00", "0.00"],
        ["70.30", "0.00"],
    ]
    assert "for 999999999999999.98 in all" in out


def test_a_tie_falls_by_the_seed_and_not_by_the_order_of_rows(new_sale):
    def winner(seed, names):
        sale = new_sale(f"{seed}{names}").start(
            "--seed", seed, items=TWO, bidders="\n".join(["bidder", *names])
        )
        out = settled(sale, *(f"{name},barn,8" for name in names))
        assert f"the draw with seed {seed}" in out
        assert "There was a tie" in (sale.folder / "outcome.txt").read_text()
        return next(row[0] for row in sale.outcome() if row[1])

    winners = [winner(seed, "PQR") for seed in range(4)]
    assert winners == [winner(seed, "RQP") for seed in range(4)]
    assert len(set(winners)) > 1


def test_no_tie_is_reported_without_one(new_sale):
    sale = new_sale().start(items=TWO)
    assert "was a tie" not in settled(sale, "Firm A,barn,8", "Firm B,barn,7", "Firm C,barn,7")
