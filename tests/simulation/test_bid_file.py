import numpy as np
import pytest

from mtica.errors import InputError
from mtica.simulation import BidFile, cached_optimum, vcg_payments

CSV = "bidder,bundle,value\nAda,A,28\nBo,B,20\nCy,A + B,32\nCy,A,14\n"
CATS = "goods 2\nbids 4\ndummy 1\n0 28 0 #\n1 20 1 #\n2 32 0 1 2 #\n3 14 0 2 #\n"


@pytest.mark.parametrize("text", [CSV, CATS], ids=["csv", "cats"])
def test_bids_are_exclusive_values_with_free_disposal(tmp_path, text):
    (path := tmp_path / "bids.txt").write_text(text)
    model = BidFile(path)(1)
    sets = np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], (3, 1, 1))
    assert model.values(sets).tolist() == [[0, 28, 0, 28], [0, 0, 20, 20], [0, 14, 0, 32]]
    assert model.demand(np.array([5, 19])).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert vcg_payments(model).tolist() == [14, 4, 0]
    path.write_text(text.replace("32", "52"))
    assert cached_optimum(BidFile(path)(1)).welfare == 52


def test_an_items_file_gives_lots_reserves_and_blocks(tmp_path):
    (tmp_path / "bids.csv").write_text(CSV)
    (tmp_path / "items.csv").write_text("item,supply,reserve,min\nA,4,5,2\nB,1,0,1\n")
    model = BidFile(tmp_path / "bids.csv", tmp_path / "items.csv")(1)
    assert model.demand(model.market.reserve).tolist() == [[2, 0], [0, 1], [2, 1]]
    assert cached_optimum(model).welfare == (28 - 10) + 20 + (14 - 10)


def test_bad_files_name_their_cause(tmp_path):
    with pytest.raises(InputError, match=r"auction\.path"):
        BidFile()
    with pytest.raises(InputError, match=r"bids\.csv"):
        BidFile(path := tmp_path / "bids.csv")(1)
    path.write_text("bidder,bundle,value\n" + "".join(f"b{i},A,1\n" for i in range(1001)))
    with pytest.raises(InputError, match="1,001 bidders"):
        BidFile(path)(1)
