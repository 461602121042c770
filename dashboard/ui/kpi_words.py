"""How each kind of KPI is put into words."""

from dataclasses import dataclass

import pandas as pd

from pipeline.kpis import Choice, Kpi, TimeLeft, YesNo
from pipeline.kpis.outcomes import Occurs
from pipeline.kpis.times import Late


@dataclass(frozen=True)
class Words:
    """Those of an amount. The other kinds say where they differ."""

    kpi: Kpi

    forecast, noun, target = "Expected", "forecast", "target"
    average_forecast, average_actual, average_finished = "Average forecast", "Average actual", "Average finished"
    more, less, actual = "Higher", "Lower", "Actual"
    line = "Forecast after each event"
    most_urgent = "The riskiest cases, those that can still be saved first"
    missing_target, progress = "will miss its target", ""

    @property
    def title(self) -> str:
        return self.kpi.title[0].lower() + self.kpi.title[1:]

    @property
    def missed(self) -> str:
        return "below target" if self.kpi.higher_is_better else "over target"

    def subject(self, label: str = "") -> str:
        """Return what an influencer raises or lowers. With several classes, `label` names the one."""
        return f"the expected {self.title}"

    def whole(self, label: str = "") -> str:
        """Return what a piece of a timeline raises or lowers."""
        return self.subject(label)

    def unfolded(self, typical: float, forecast: float, age_days: float, when: str = "") -> str:
        """Return what a timeline's pieces add up to."""
        write = self.kpi.write
        return (
            f"A typical case starts at {write(typical)}. With these pieces, this one stands at {write(forecast)}{when}."
        )

    def tone(self, change: float) -> str:
        return "worse" if change * self.kpi.worse > 0 else "better"

    def statuses(self, is_running: bool = True) -> dict[str, str]:
        heading = "Heading" if is_running else "Forecast"
        return {"heading": f"{heading} {self.missed}", "over": f"Already {self.missed}", "ok": "On track"}

    def heading_for(self, whose: str) -> str:
        """Return what a case that is heading for trouble is. `whose` is "its" or "their"."""
        return f"expected to miss {whose} target"

    def already(self, cases: str, is_one: bool) -> str:
        """Return the sentence about cases that can no longer be saved."""
        return f"{cases[0].upper()}{cases[1:]} {'is' if is_one else 'are'} already {self.missed}."

    def versus(self) -> str:
        """Return what "vs target" compares."""
        return f"The forecast minus the {self.target}. The {self.target} is {self.kpi.target_text}."

    def outcome(self, truth: float) -> str:
        return self.kpi.write(truth)

    def repeat(self, status: str) -> str:
        """Return what a forecast or an outcome needs after it, for a case of this status."""
        return ""

    def measure(self, label: str) -> str:
        """Return the name of the finished cases' average."""
        return f"Average {self.title}"

    def sum_up(self, truth: pd.Series, target: pd.Series) -> str:
        """Return how some finished cases went."""
        return f"{(self.kpi.worse * (truth - target) > 0).sum()} missed the target, and {self._middle(truth)}"

    def _middle(self, truth: pd.Series) -> str:
        return f"the median was {self.kpi.write(truth.median())}"


class TimeWords(Words):
    more, less, actual = "Longer to go", "Less to go", "Time it still took"
    line = "Expected time from start to finish"
    progress = " Progress shortens the time left, so look for the stretches that brought little or none."

    def whole(self, label: str = "") -> str:
        return "the expected time from start to finish"

    def unfolded(self, typical: float, forecast: float, age_days: float, when: str = "") -> str:
        write = self.kpi.write
        return (
            f"A typical case is expected to take {write(typical)}. With these pieces, this one comes to "
            f"{write(forecast)}{when}: {write(age_days)} so far, and {write(forecast - age_days)} to go."
        )

    def statuses(self, is_running: bool = True) -> dict[str, str]:
        late = {"heading": "Likely late" if is_running else "Forecast late", "over": "Already late"}
        return super().statuses(is_running) | ({} if self.kpi.higher_is_better else late)

    def heading_for(self, whose: str) -> str:
        return super().heading_for(whose) if self.kpi.higher_is_better else f"likely to miss {whose} deadline"

    def already(self, cases: str, is_one: bool) -> str:
        return _are_late(cases, is_one)

    def versus(self) -> str:
        text = f"How much later (+) or earlier (−) than its target the case is expected: {self.kpi.target_text}."
        can_pause = isinstance(self.kpi, TimeLeft) and self.kpi.deadline.clock.pauses_during
        return text + " Pauses to come will move the target; only the risk allows for them." * bool(can_pause)

    def _middle(self, truth: pd.Series) -> str:
        return f"half took no more than another {self.kpi.write(truth.median())}"


class YesNoWords(Words):
    forecast, noun, target = "Chance", "chance", "warning level"
    average_actual, average_finished = "Actual rate", "Past rate"
    missed, missing_target = "at risk", "is at risk"

    def subject(self, label: str = "") -> str:
        return f"the {self.title}"

    def statuses(self, is_running: bool = True) -> dict[str, str]:
        over = "Already late" if isinstance(self.kpi, Late) else "Already happened"
        return {"heading": "At risk" if is_running else "Flagged", "over": over, "ok": "On track"}

    def heading_for(self, whose: str) -> str:
        kpi, is_good = self.kpi, self.kpi.higher_is_better
        if isinstance(kpi, Late):
            verb, doing, what = (*(("meet", "meeting") if is_good else ("miss", "missing")), f"{whose} deadline")
        elif isinstance(kpi, Occurs):
            verb, doing = ("never reach", "never reaching") if is_good else ("reach", "reaching")
            what = f"“{kpi.title.removeprefix('Chance of ')}”"
        else:
            verb, doing, what = (*(("break", "breaking") if is_good else ("keep", "keeping")), "the rule")
        # A case can be flagged at a chance that is far from likely.
        level = getattr(kpi, "warning_level", None)
        is_likely = level is not None and kpi.worse * (level - 0.5) >= 0
        return f"likely to {verb} {what}" if is_likely else f"at risk of {doing} {what}"

    def already(self, cases: str, is_one: bool) -> str:
        return _are_late(cases, is_one) if isinstance(self.kpi, Late) else f"In {cases} it has already happened."

    def outcome(self, truth: float) -> str:
        # Averaged over a case's stages, "it comes later" is true for as long as it has not come.
        return "Yes" if truth > 0 else "No"

    def measure(self, label: str) -> str:
        return f"Actual {self.title}"

    def sum_up(self, truth: pd.Series, target: pd.Series) -> str:
        return f"it happened in {truth.sum():.0f}"


class OccursWords(YesNoWords):
    def repeat(self, status: str) -> str:
        return "again" if status == "over" else ""


class ChoiceWords(YesNoWords):
    average_forecast, average_actual, most_urgent = "Confidence", "Predicted right", "The surest forecasts"

    def subject(self, label: str = "") -> str:
        return f"the chance of {label or 'the predicted outcome'}"

    def tone(self, change: float) -> str:
        """Among several classes, none is better or worse."""
        return "likelier" if change > 0 else "unlikelier"

    def outcome(self, truth: float) -> str:
        return self.kpi.classes[int(truth)]

    def measure(self, label: str) -> str:
        return f"Actual share of {label}"

    def sum_up(self, truth: pd.Series, target: pd.Series) -> str:
        return ", ".join(f"{count} had {self.outcome(one)}" for one, count in truth.value_counts().head(3).items())


def _are_late(cases: str, is_one: bool) -> str:
    return f"{cases[0].upper()}{cases[1:]} {'is' if is_one else 'are'} already late."


def words(kpi: Kpi) -> Words:
    kinds = {TimeLeft: TimeWords, Occurs: OccursWords, YesNo: YesNoWords, Choice: ChoiceWords}
    return next((found for kind, found in kinds.items() if isinstance(kpi, kind)), Words)(kpi)
