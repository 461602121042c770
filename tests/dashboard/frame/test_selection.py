import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.frame.selection import CASE, OVERVIEW, Selection
from dashboard.pages.case.address import CaseAddress
from pipeline.core.errors import InputError


@given(st.text(), st.text(), st.lists(st.text(), max_size=3), st.lists(st.tuples(st.text(), st.text()), max_size=3))
def test_any_text_survives_the_address(project, case, influencers, pairs):
    selection = CaseAddress(
        path=CASE,
        project=project,
        case=case,
        influencer=influencers,
        attribute=[name for name, _ in pairs],
        value=[value for _, value in pairs],
        descending=True,
    )
    assert CaseAddress.of(Selection.parse(selection.link())) == selection


def test_other_rows_start_at_their_first_page():
    selection = Selection(path=OVERVIEW, page=3)
    assert selection.link(status=("over",)) == "/overview?status=over"
    assert selection.link(order="mean") == "/overview?page=3&order=mean"


@pytest.mark.parametrize("query", ["view=soon", "page=0", "sort=row;--", "attribute=Channel", "page=" + "9" * 30])
def test_a_damaged_address_is_refused(query):
    with pytest.raises(InputError, match="damaged"):
        Selection.parse(f"{OVERVIEW}?{query}")
