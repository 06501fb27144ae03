"""What `analyze` and `shapley` make of a DataFrame's columns."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from plantrank import analyze, shapley
from plantrank.table.frames import table_from_frame, tag_name
from plantrank.table.rows import model_rows

N = 120
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["air", "fuel"]).eval("heat = air + 2 * fuel")
HOURS = pd.date_range("2025-01-01", periods=N, freq="h")
LABELS = {
    "Sample": np.arange(N) + 500,
    "countdown": -4.0 * np.arange(N) + 0.5,
    "shuffled": RNG.permutation(N),
    "#": np.arange(N) % 50,
    "BatchID": np.arange(N) // 5 * 3,
    "order_no": RNG.choice(10**6, N, replace=False),
    "lot": [f"L{n}" for n in range(N)],
    "day": HOURS.astype(str),
}


def test_counters_and_ids_are_not_ranked_but_measurements_that_rise_are():
    rising = {"wear": RNG.random(N).cumsum(), "hour": np.arange(N) % 24, "NO": RNG.integers(0, 60, N)}
    rows = model_rows(table_from_frame(FRAME.assign(**LABELS, **rising), "heat"))
    assert list(rows.left_out) == list(LABELS) and list(rows.frame) == ["air", "fuel", *rising]


def test_shapley_leaves_them_out_too():
    tags = FRAME[["air", "fuel"]]
    plain, labelled = (shapley(X, FRAME["heat"], n_estimators=5) for X in (tags, tags.assign(**LABELS)))
    assert labelled.values.to_dict() == plain.values.to_dict() | dict.fromkeys(LABELS, 0)
    assert list(labelled.left_out) == list(LABELS)


ODD_FRAMES = {
    "numbered": FRAME.set_axis(range(3), axis=1),
    "levels": FRAME.set_axis(pd.MultiIndex.from_product([["kiln"], FRAME.columns]), axis=1),
    "mixed names": FRAME.set_axis([None, 2.5, ("a", 1)], axis=1),
    "nullable": FRAME.convert_dtypes(),
    "arrow": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "decimals": FRAME.map(Decimal),
    "units": FRAME.assign(fuel=FRAME["fuel"].map("{:.4f} t/h".format)),
    "bands": FRAME.assign(air=pd.qcut(FRAME["air"], 4)),
    "row levels": FRAME.set_axis(pd.MultiIndex.from_product([["a", "b"], range(N // 2)])),
    "a missing time": FRAME.set_axis(HOURS.where(np.arange(N) != 3)),
}


@pytest.mark.parametrize("kind", ODD_FRAMES)
def test_analyze_takes_any_frame_that_shapley_takes(kind):
    frame = ODD_FRAMES[kind]
    assert shapley(frame.iloc[:, :2], frame.iloc[:, 2], n_estimators=5).values.argmax() == 1
    shares = analyze(frame, frame.columns[2], measures="asvim").to_dict()["measures"]["asvim"]
    assert max(shares, key=lambda tag: shares[tag]["value"]) == tag_name(frame.columns[1])


def test_of_several_columns_of_times_the_one_that_tells_rows_apart_orders_them():
    shuffled = FRAME.assign(since=HOURS[0], day=HOURS.floor("D"), at=HOURS).sample(frac=1, random_state=0)
    assert table_from_frame(shuffled, "heat").frame["air"].tolist() == FRAME["air"].tolist()


def test_beside_good_bad_is_a_state():
    assert table_from_frame(pd.DataFrame({"q": ["Good", "Bad"]}), "q").frame["q"].tolist() == ["Good", "Bad"]
