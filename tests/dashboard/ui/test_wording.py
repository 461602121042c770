import pytest

from dashboard.ui.wording import change_phrase
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import CANCELLED, simulated_log


@pytest.mark.parametrize("spec", ["remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}"])
def test_an_effect_that_rounds_to_nothing_has_no_direction(spec):
    kpi = define_kpi(spec, simulated_log(200, seed=0))
    assert {change_phrase(kpi, effect, "it") for effect in (-1e-9, 0, 1e-9)} == {"hardly moves it"}
    assert change_phrase(kpi, kpi.average, "it").startswith("raises it by")
    assert change_phrase(kpi, -kpi.average, "it").startswith("lowers it by")
