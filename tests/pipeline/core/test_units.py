import pytest

from pipeline.core.units import Unit, write_change, write_value


@pytest.mark.parametrize(
    ("value", "unit", "as_value", "as_change"),
    [
        (3 + 4 / 24, Unit.DAYS, "3 d 4 h", "+3 d 4 h"),
        (0.99999, Unit.DAYS, "1 d", "+1 d"),
        (-1.5 / 24, Unit.DAYS, "−1 h 30 min", "−1 h 30 min"),
        (412.4, Unit.DAYS, "412 d", "+412 d"),
        (2.1, Unit.MONEY, "€2.10", "+€2.10"),
        (-12345.6, Unit.MONEY, "−€12,346", "−€12,346"),
        (0.1 + 0.2, Unit.NUMBER, "0.3", "+0.3"),
        (0, Unit.NUMBER, "0", "0"),
        (0.12, Unit.PROBABILITY, "12%", "+12 points"),
        (0.9999, Unit.PROBABILITY, ">99%", "+100 points"),
        (float("nan"), Unit.DAYS, "–", "–"),
    ],
)
def test_figures_are_written_for_a_reader(value, unit, as_value, as_change):
    assert (write_value(value, unit, "€"), write_change(value, unit, "€")) == (as_value, as_change)


def test_an_effect_is_no_more_precise_than_a_forecast_of_its_size_can_be():
    assert [write_change(days, Unit.DAYS, usual=20) for days in (0.986, 0.2, 2.4, 0.01)] == [
        "+1 d",
        "+0.2 d",
        "+2 d",
        "0 d",
    ]
    assert write_change(-12.34, Unit.MONEY, "€", usual=900) == "−€12"
