import csv
import os
import stat

import numpy as np
import pandas as pd
import pytest

from grovr import InputError
from grovr.core.files import write_atomically
from grovr.core.formats import Format
from grovr.data import read_table, write_table


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "a.feather"])
def test_floats_survive_a_round_trip_bit_for_bit(name, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 2**64, 5000, dtype=np.uint64).view(np.float64)
    values = np.append(values[~np.isnan(values)], [-0.0, 5e-324, np.inf, -np.inf, 0.1 + 0.2])
    single = rng.normal(size=len(values)).astype(np.float32)
    write_table(pd.DataFrame({"x": values, "single": single}), tmp_path / name)
    read = read_table(tmp_path / name)
    assert read["x"].to_numpy().tobytes() == values.tobytes()
    assert (read["single"].to_numpy(np.float64) == single.astype(np.float64)).all()


def test_a_spreadsheet_runs_no_value_or_header_and_numbers_stay_numbers(tmp_path):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", " =1"]
    harmless = ["-1.5", "-1,5", "+44", "-1e-7", "a=b", "-"]
    table = pd.DataFrame({"=head": formulas, "text": harmless, "n": -np.arange(1, 7)})
    write_table(table.assign(level=pd.Categorical(formulas)), tmp_path / "a.csv")
    header, *rows = cells(tmp_path / "a.csv")
    assert header == ["'=head", "text", "n", "level"]
    assert rows == [[f"'{f}", h, str(n), f"'{f}"] for f, h, n in table.to_numpy()]
    assert read_table(tmp_path / "a.csv")["=head"].tolist()[:4] == formulas[:4]


def test_awkward_text_and_missing_values_keep_their_rows(tmp_path):
    text = ['say "hi"', "a,b", "two\nlines", None, "x;=1", "Māori"]
    write_table(pd.DataFrame({"note": text}), tmp_path / "a.csv")
    assert cells(tmp_path / "a.csv") == [[cell or ""] for cell in ["note", *text]]
    assert read_table(tmp_path / "a.csv")["note"].equals(pd.Series(text))


def test_an_index_is_written_only_when_it_says_something(tmp_path):
    table = pd.DataFrame({"x": [1]})
    for index, header in [([7], ["x"]), (pd.Index([7], name="id"), ["id", "x"])]:
        write_table(table.set_axis(index), tmp_path / "a.csv")
        assert cells(tmp_path / "a.csv")[0] == header


def test_dates_bands_and_periods_are_written_as_people_read_them(tmp_path):
    table = {
        "day": pd.to_datetime(["2020-01-02 00:00", "2020-01-02 10:30"]),
        "band": pd.cut([1, 3], [0, 2, 4]),
        "month": pd.period_range("2020-01", periods=2, freq="M"),
    }
    write_table(pd.DataFrame(table), tmp_path / "a.csv")
    assert cells(tmp_path / "a.csv")[1:] == [
        ["2020-01-02", "(0, 2]", "2020-01"],
        ["2020-01-02 10:30:00", "(2, 4]", "2020-02"],
    ]


def test_an_unknown_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match="end the name in"):
        write_table(pd.DataFrame({"x": [1]}), tmp_path / "a.xls")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.csv", "old")]


def test_replacing_a_private_file_keeps_it_private(tmp_path):
    path = tmp_path / "a.csv"
    path.touch(mode=0o600)
    write_table(pd.DataFrame({"x": [1]}), path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.feather"])
def test_a_private_file_is_its_owners_alone_even_in_place_of_a_public_one(name, tmp_path):
    (tmp_path / name).touch(mode=0o644)
    write_table(pd.DataFrame({"x": [1]}), tmp_path / name, private=True)
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


def test_a_link_or_pipe_is_neither_followed_nor_replaced(tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    os.mkfifo(tmp_path / "pipe.csv")
    for name in ("link.csv", "pipe.csv"):
        with pytest.raises(InputError, match="not a file"):
            write_table(pd.DataFrame({"x": [1]}), tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 2}', "Upgrade"),
        ("[]", "no format"),
        ("a,b", "not JSON"),
        ("[" * 10**5, "not JSON"),
    ],
    ids=range(4),
)
def test_saved_json_of_another_kind_or_a_newer_format_is_refused(text, message, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Format("rule", 1).read(tmp_path / "a.json")
