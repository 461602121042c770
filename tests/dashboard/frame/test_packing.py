import dash_mantine_components as dmc
from dash import html

from dashboard.frame.packing import packed


def test_only_controls_and_what_has_an_id_stay_components():
    field = dmc.TextInput(value="a")
    row = html.Tr([html.Td("<b>x</b>", colSpan=2, title=None), None, html.Td(field, **{"data-tip": "t"})])
    props = packed([html.Table(row), html.P([html.B(0)], id="named")])["props"]
    cells = [["td", {"colSpan": 2}, "<b>x</b>"], None, ["td", {"data-tip": "t"}, [0]]]
    assert props["tree"] == [["table", {}, ["tr", {}, *cells]], [1]]
    control, named = props["children"]
    assert control == field.to_plotly_json()
    assert (named["type"], named["props"]["id"]) == ("P", "named")
    assert named["props"]["children"]["props"]["tree"] == [["b", {}, 0]]


def test_what_has_no_plain_html_is_left_as_it_is():
    assert packed("text") == "text"
    assert packed([]) == []
    assert packed(["text", None]) == ["text", None]
