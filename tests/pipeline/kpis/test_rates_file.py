import pytest

from pipeline.core.errors import InputError
from pipeline.kpis import Rates
from pipeline.kpis.rates_file import read_rates


def rates_in(text, tmp_path):
    (tmp_path / "rates.csv").write_text(f"Kind;Name;Rate\n{text}", encoding="utf-8")
    return read_rates(tmp_path / "rates.csv")


def test_rates_are_read_as_a_spreadsheet_saves_them(tmp_path):
    found = rates_in("Activity;Prüfung;1.220,50\n;;\nresource;007;35\nrole;NA;32\ndefault;;40\n\n", tmp_path)
    assert found == Rates(activities={"Prüfung": 1220.5}, resources={"007": 35}, roles={"NA": 32}, default=40)


@pytest.mark.parametrize(
    ("row", "message"),
    [("rol;Adviser;50", "Did you mean 'role'"), ("role;Adviser;much", "missing"), ("role;Clerk;33", "another rate")],
)
def test_a_doubtful_row_is_named(row, message, tmp_path):
    with pytest.raises(InputError, match=f"row 3: .*{message}"):
        rates_in(f"role;Clerk;32\n{row}\n", tmp_path)
