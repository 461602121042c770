import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.frame.numbers import read_number, write_number
from pipeline.core.errors import InputError

TYPED = {
    "5,000": 5000,
    " 15,853.25 ": 15853.25,
    "−1,250,000": -1250000,
    "5\u202f000,5": 5000.5,
    "1'500": 1500,
    "1.500,25": 1500.25,
    "1.000.000": 1000000,
    "1,00,000": 100000,
    "1.125": 1.125,
    "1,5": 1.5,
    "0,125": 0.125,
    ".5": 0.5,
    "0": 0,
    " ": None,
}


@pytest.mark.parametrize(("text", "number"), TYPED.items())
def test_numbers_as_people_type_them(text, number):
    assert read_number(text, "Level") == number


@pytest.mark.parametrize("text", ["5k", "€ 5", "1,2,3", "5,000,5", "5 5", "nan", "1e999", "-", ".", "e5", "--5"])
def test_anything_else_is_refused_with_its_label(text):
    with pytest.raises(InputError, match="under “Level” is not a number"):
        read_number(text, "Level")


@given(st.floats(-1e300, 1e300))
def test_a_field_gives_back_the_number_that_it_was_filled_with(number):
    assert read_number(write_number(number), "Level") == pytest.approx(number, rel=1e-14)
