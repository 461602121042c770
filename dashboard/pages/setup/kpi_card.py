"""The controls of one chosen KPI: what it is about, and what it is measured against."""

from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, action, folded, number, remover, row, select, select_several, tags, text
from dashboard.pages.setup.kpi_choice import KINDS, YES_OR_NO, KpiChoice
from dashboard.pages.setup.target_choice import TARGET_RULES, TargetChoice
from dashboard.pages.setup.uploading import drop_zone
from dashboard.ui.components import Children, attributes, card
from pipeline.analysis.log_profile import MAX_VALUES, LogProfile
from pipeline.kpis.request import TIMED

UNITS = {"min": "minutes", "h": "hours", "d": "days", "bd": "business days", "w": "weeks"}
MAX_GOALS = 24


def kpi_card(app: AppContext, field: Field, profile: LogProfile) -> html.Section:
    choice: KpiChoice = field.value
    parts = [row(*_subject(field, profile))]
    if choice.kind == "total-cost" and choice.source == "rates":
        parts += _rates(app, field, profile)
    if choice.kind in TIMED:
        parts += _deadline(field, profile)
    elif choice.kind == "total-cost":
        currency = text("Currency", field["currency"], placeholder="Such as €, $ or CHF")
        parts += target_controls(field, profile, currency, is_time=False)
    elif choice.kind == "final" and _is_number(choice, profile):
        parts += target_controls(field, profile, is_time=False)
    if choice.kind in YES_OR_NO:
        parts.append(_warning_level(field))
    controls = [html.Span(KINDS[choice.kind].meaning, className="note"), remover(field, choice.question)]
    return card(choice.question, *parts, controls=controls, **attributes(data_kpi=choice.kind))


def _subject(field: Field, profile: LogProfile) -> list[Children]:
    choice: KpiChoice = field.value

    def steps(label: str, name: str = "activities") -> Children:
        return select_several(label, field[name], profile.activities, placeholder="Choose steps")

    def verdict(label: str, good: str, bad: str) -> Children:
        return select(label, field["higher_is_better"], {False: bad, True: good}, redraws=False)

    news = verdict("If so, that is", "Good news", "Bad news")
    match choice.kind:
        case "time-until":
            return [steps("The milestone is any of")]
        case "occurs":
            return [steps("Any of these steps"), news]
        case "occurs-value":
            column = select("Column", field["column"], profile.named("text", "number"))
            return [column, tags("Any of these values", field["values"], profile.values_of(choice.column)), news]
        case "outcome":
            return [steps("The possible endings")]
        case "follows":
            return [steps("Whenever this happens"), steps("This comes later", "followed_by"), news]
        case "final":
            column = select("Column", field["column"], profile.named("text", "number"))
            return [column, verdict("Better is", "Higher", "Lower") if _is_number(choice, profile) else None]
        case "total-cost":
            return _cost(field, profile)
    return []


def _is_number(choice: KpiChoice, profile: LogProfile) -> bool:
    return choice.column in profile.named("number")


def _cost(field: Field, profile: LogProfile) -> list[Children]:
    choice: KpiChoice = field.value
    source = select("Costs come from", field["source"], {"column": "A column of the log", "rates": "My rates"})
    if choice.source == "rates":
        return [source]
    controls = [source, select("Column", field["column"], profile.named("number"))]
    if column := profile.columns.get(choice.column):
        totals = {False: "Each event's own cost", True: "The case's total" if column.per_case else "A running total"}
        shown = field["running_total"].guessed(column.running_total or column.per_case)
        controls.append(select("It holds", shown, totals, redraws=False))
    return controls


def _rates(app: AppContext, field: Field, profile: LogProfile) -> list[Children]:
    advice = "With the columns kind (activity, role, resource or default), name and rate"
    file = drop_zone(app, field["rates_file"], "Or drop a table of rates", advice)
    if field.value.rates_file:
        return [file]
    rates = field["typed_rates"]

    def prices(title: str, kind: str, names: list[str], *, is_open: bool = False) -> Children:
        inputs = [number(name, rates[kind][name]) for name in dict.fromkeys([*names, *rates[kind].value])]
        return folded(title, row(*inputs), is_open=is_open) if inputs else None

    fixed = profile.activities[:MAX_VALUES]
    parts = [prices("A fixed cost for each activity", "activities", fixed, is_open=not profile.has_durations)]
    if profile.has_durations:
        parts += [
            prices("Hourly rates by role", "roles", profile.values_of(profile.role)),
            prices("Hourly rates by resource", "resources", profile.values_of(profile.resource)),
            row(number("Usual hourly rate", rates["default"], description="For work that has no rate above")),
        ]
    return [*parts, file]


def _warning_level(field: Field) -> Children:
    ways = {
        "usual": "3 × usual, at most 50%",
        "fixed": "A chance that I set",
        "best-f1": "The best on past cases",
    }
    percent = number("Chance", field["warning_percent"], rightSection="%")
    return row(select("Warning level", field["warning"], ways), percent if field.value.warning == "fixed" else None)


def _deadline(field: Field, profile: LogProfile) -> list[Children]:
    choice: KpiChoice = field.value
    if not choice.own_deadline:
        own = action("Give it a deadline of its own", "link", **field["own_deadline"].becomes(True))
        return [html.P(["Measured against the SLA. ", own], className="note")]
    shared = action("Use the SLA's deadline", "link", **field["own_deadline"].becomes(None))
    return [*target_controls(field, profile, is_time=True, name="Its own deadline"), html.P(shared, className="note")]


def target_controls(
    field: Field, profile: LogProfile, *first: Children, is_time: bool, name: str = ""
) -> list[Children]:
    """With a `name`, the controls are those of a deadline that takes the place of the SLA's."""
    choice: TargetChoice = field.value
    groups = [name for name, column in profile.columns.items() if 1 < len(column.values) <= MAX_GOALS]
    ways = ({} if name else TARGET_RULES) | {"fixed": "A fixed time from its start" if is_time else "A fixed amount"}
    ways |= {"by": "One for each priority, type…"} if groups or choice.by else {}
    ways |= {"due": "A date in the log"} if is_time and profile.named("time") else {}

    def goal(label: str, place: Field) -> Children:
        usual = "Average" if choice.default_target == "average" else "What is usual"
        blank = usual if place == field["goal"] and choice.against != "fixed" else ""
        amount = number(label, place["amount"], placeholder=blank)
        unit = place["unit"].guessed("d")
        units = select(f"Unit for {label}", unit, UNITS, redraws=False, unlabelled=True) if is_time else None
        return html.Div([amount, units], className="goal")

    against: list[Children] = [*first, select(name or ("Deadline" if is_time else "Target"), field["against"], ways)]
    if choice.against in TARGET_RULES:
        return [row(*against)]
    if choice.against == "fixed":
        return [row(*against, goal("Time allowed" if is_time else "Amount", field["goal"]))]
    if choice.against == "due":
        against.append(select("Due date", field["due"], profile.named("time"), redraws=False))
    if choice.against == "by" or choice.by:
        against.append(select_several("Depending on", field["by"], groups, redraws=True))
    goals = [
        goal(f"{column}: {value}" if len(choice.by) > 1 else value, field["goals"][column][value])
        for column in choice.by
        for value in dict.fromkeys([*sorted(profile.values_of(column)), *choice.goals.get(column, ())])
    ]
    others = goal("For cases without one" if choice.against == "due" else "All other cases", field["goal"])
    return [row(*against), row(*goals, others)]
