import numpy as np
import pandas as pd
import pytest

from pipeline.core.errors import InputError
from pipeline.core.units import Unit
from pipeline.kpis import define_kpi
from pipeline.levers.candidates import suggest_levers
from pipeline.levers.costs import costs_of
from pipeline.levers.lever import define_lever
from pipeline.levers.options import LeverOptions
from pipeline.logs.simulator import CALL, simulated_log
from tests.handmade import day, log_of


@pytest.fixture(scope="module")
def log():
    rows = []
    for n in range(60):
        steps = [
            ("Open", {}),
            ("a|b@c" if n % 2 else "Mail", {}),
            ("Offer", {"Rate": 1 + n % 2, "Sum": n, "Form": "X"}),
        ]
        steps += [("Resolve", {"Score": n % 3}), *[("Survey", {})] * (n % 2), ("Close", {})]
        rows += [
            {"Case": n, "Activity": name, "Timestamp": day(n + at), "Size": n % 4, **more}
            for at, (name, more) in enumerate(steps)
        ]
    return log_of(pd.DataFrame(rows))


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("a|b@c", ("", "a|b@c")),
        ("Mail | a|b@c", ("Mail", "a|b@c")),
        ("Rate@Offer", ("1", "2")),
        ("Sum@Offer", ("under 19.7", "19.7 to under 39.3", "39.3 or more")),
    ],
)
def test_the_three_forms_are_read_whatever_the_names_hold(log, spec, options):
    lever = define_lever(spec, log)
    assert lever.options == options
    assert np.bincount(lever.first_options(log)).tolist() == [60 // len(options)] * len(options)


@pytest.mark.parametrize(
    ("options", "kpi", "words"),
    [
        ({"levers": "Mial"}, "remaining-time", "No case contains the activity 'Mial'. Did you mean 'Mail'"),
        ({"levers": "Offer"}, "remaining-time", "always occurs"),
        ({"levers": "Mail|Close"}, "remaining-time", "'Close' is how cases end"),
        ({"levers": "Rat@Offer"}, "remaining-time", "Did you mean 'Rate'"),
        ({"levers": "Score@Offer"}, "remaining-time", "only known afterwards"),
        ({"levers": "Form@Offer"}, "remaining-time", "is always X"),
        ({"levers": "Size@Offer"}, "remaining-time", "same value before"),
        ({"levers": "Size@Open"}, "remaining-time", "always opens its case"),
        ({"levers": "Survey"}, "occurs:Survey", "what the KPI asks about"),
        ({"levers": "Rate@Offer"}, "occurs:Rate=2", "what the KPI asks about"),
        ({"levers": "Survey"}, "occurs:a|b@c", "only known afterwards"),
        ({"levers": "Mail"}, "next-activity", "no better or worse"),
        ({"levers": "Mail", "lever_costs": "Mail:-3"}, "remaining-time", "Cannot read the cost"),
        ({"levers": "Mail", "lever_costs": "Mall:3h"}, "remaining-time", "Did you mean 'Mail'"),
        ({"levers": "Mail", "lever_costs": "Mail:3"}, "remaining-time", "fits none of the KPIs"),
    ],
)
def test_what_cannot_be_a_lever_is_refused_unless_it_is_only_kept(log, options, kpi, words):
    given, kpis = LeverOptions(**options), [define_kpi(kpi, log)]
    with pytest.raises(InputError, match=words):
        given.check_levers(kpis, log)
    given.check_levers(kpis, log, kept=given)


def test_a_cost_counts_against_the_kpis_in_its_unit(log):
    lever, costs = define_lever("Rate@Offer", log), ["Rate=2:15", "Rate=2:12h", "Rate=1:5%"]
    found = [costs_of(lever, costs, unit) for unit in (Unit.MONEY, Unit.DAYS, Unit.PROBABILITY)]
    assert found == [(0, 15), (0, 0.5), (0.05, 0)]


def test_candidates_are_where_similar_cases_part():
    log = simulated_log(1500, running_share=0, calls=True)
    found = {one.lever.spec for one in suggest_levers(log, log.attributes.columns)}
    assert {CALL, "Refuse better terms|Grant better terms"} <= found
    # Only mortgages are appraised, and all but the declined get an offer.
    assert not found & {"Appraise property", "Create offer", "Cancel application", "Correct application"}
