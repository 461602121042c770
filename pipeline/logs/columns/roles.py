"""Guesses which column is the case, the activity, the time and so on, from names and from contents."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pipeline.core.errors import InputError
from pipeline.logs.columns.lifecycle import COMPLETE, START, holds_transitions, transitions
from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.times import TIME_WORDS, looks_like_times
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.table import Table, matching, words

SAMPLE_ROWS = 20_000
REQUIRED = {"case": "the case id", "activity": "the activity", "timestamp": "the time"}
ROLES = (*REQUIRED, "start", "resource", "role", "lifecycle", "instance", "sorting")

_ID = r" ?(id|key|number|no|nr|num|nummer|identifier|ref|reference)"
_CASE_NOUN = (
    r"(ticket|incident|order|request|application|claim|patient|invoice|issue|document|loan|session|po|sr|vorgangs?|"
    r"auftrags?|fall|caso|dossier|zaak|pratica|encounter|visit|admission|docket|beleg|commande|expediente|pedido)"
)
_WHEN = r"( ?(time ?stamp|date ?time|time|date|ts|at|on|zeit|datum))*"
# For each role, patterns of names from the surest to the weakest.
NAMES = {
    "case": (
        r"^case concept name$",
        rf"^case({_ID}| name)?$",
        r"case ?(id|key)",
        rf"^(trace|proc\w* inst\w*)({_ID})?$",
    ),
    "likely case": (
        rf"^((id|n|nº|no|n[uú]m\w*) (d[eu] )?)?{_CASE_NOUN}({_ID})?$|^number$",
        rf"{_CASE_NOUN}{_ID}$",
        rf"(^| ){_ID}$|^id |id$",
    ),
    "activity": (
        r"^concept name$",
        r"^(activity|aktivität|activité|actividad|attività|activiteit|atividade)( ?name)?( en)?$",
        rf"^(?!.*({_ID}|cost|instance|duration|type|owner|user| by)$).*(activit|aktivit)",
        r"^(event|task|act|action|step|process step|operation|ereignis|schritt|tätigkeit)( ?(name|type|label))?$",
        r"activit.*type$",
        r"activit",
    ),
    "likely activity": (
        r"\b(event|task|action|step|stage|phase|transaction|vorgang|aktion|étape|tâche|événement|tarea|etapa|evento)\b",
        r"\b(state|status|statut|état|estado)\b",
        r"^(new|to) ?(value|string)$",
    ),
    "end": (
        rf"^(event |activity |task )?(complet\w*|end\w?|ended|finish\w*|stop){_WHEN}$|^((date|fecha) (de )?)?fin$",
        r"complet|\bend|finish",
    ),
    "exact moment": (r"^(event )?(time ?stamp|date ?time|time|date|date time|zeitstempel)$",),
    "moment": (r"time ?stamp|event ?(time|date)", r"updat|chang|modif", TIME_WORDS, ""),
    "start": (rf"^(event |activity |task )?(start\w*|begin\w*){_WHEN}$", r"start|begin|inicio|début|inizio"),
    "resource": (
        r"^org resource$",
        rf"^res+ource({_ID}| name)?$",
        rf"^(user|employee|agent|performer|originator|operator|worker|actor|clerk|benutzer|bearbeiter)({_ID}| ?name)?$",
        r"^(sachbearbeiter|mitarbeiter|utilisateur|usuario|recurso)$",
        r"(performed|executed|updated|changed|edited|handled|done) by$",
        r"^(assigned to|assignee|owner|responsable)$",
    ),
    "role": (r"^org role$", r"^(role|rolle|rôle|rol|ruolo)$", r"\brole$|^(agent|job) (position|title)$"),
    "lifecycle": (r"life ?cycle",),
    "instance": (r"^concept instance$|^activity instance( id)?$",),
    "sorting": (r"^(\.order|sorting|sort( ?(key|order|index))?|event (order|index|sequence))$",),
}
NOT_WHEN_IT_HAPPENED = r"plan|due|deadline|expect|target|schedul|birth|^case "
BEFORE_THE_CHANGE = r"^(from|old|prev(ious)?|prior)( |value|stat)| (from|old|before)$"
"""A history of changes has the old status beside the new one."""


def settle_roles(table: Table, options: ReadOptions) -> dict[str, str]:
    """Return the column of each role that has one. Raises Question if a required one cannot be told."""
    roles, missing = guess_roles(table, options)
    if missing and table.source["format"] == "XES" and "concept:name" not in table.columns and "timestamp" in missing:
        raise InputError("The events of this XES file have no activity (concept:name) and no time (time:timestamp).")
    if missing:
        columns = ", ".join(repr(name) for name in list(table.columns)[:15])
        wanted = " or ".join(REQUIRED[role] for role in missing)
        raise Question(
            f"Cannot tell which column holds {wanted}. The file has {columns}.",
            f"Name it with {' and '.join(f'{{{role}}}' for role in missing)}"
            + (", and {time_format} if its times are unusual." if "timestamp" in missing else "."),
            missing[0],
            {name: name for name in table.columns if name not in roles.values()},
        )
    return roles


def guess_roles(table: Table, options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    """Return the roles that are given or can be guessed, and the required ones that cannot."""
    given = {role: getattr(options, role) for role in ROLES}
    if options.settled:  # A later export may lack a column that it has no values for.
        given |= {role: "" for role in ROLES if role not in REQUIRED and not table.find(given[role] or "")}
    roles = {role: table.resolve(name) for role, name in given.items() if name}
    known = {role: name for role, name in table.roles.items() if given[role] is None and name not in roles.values()}
    roles |= {role: name for role, name in known.items() if name}
    if roles.get("start", "") == roles.get("timestamp"):
        del roles["start"]
    if len({roles.get(role, role) for role in REQUIRED}) < len(REQUIRED):
        raise InputError("The case, activity and time need a column each.", "Check {case}, {activity} and {timestamp}.")
    guesser = _Guesser(table.head(SAMPLE_ROWS), roles, {table.find(name) for name in options.ignore})
    for role in ("case", "timestamp", "start", "lifecycle", "instance", "sorting", "resource", "role", "activity"):
        is_open = role not in roles and (role in REQUIRED or (given[role] is None and role not in known))
        if is_open and (name := guesser.guess(role)):
            roles[role] = name
    refines = "lifecycle" in roles and not holds_transitions(table[roles["lifecycle"]])
    if refines and given["activity"] and not given["lifecycle"]:
        del roles["lifecycle"]  # The activity is as the user wants it.
    return {role: roles[role] for role in ROLES if role in roles}, [role for role in REQUIRED if role not in roles]


def named_like_case(names: Iterable[str]) -> list[str]:
    return _named("case", names)


def _named(kind: str, names: Iterable[str]) -> list[str]:
    """Return the names that fit the surest pattern that any fits."""
    spelled = {name: name if name.startswith(".") else words(name) for name in names}
    fitting = ([name for name, text in spelled.items() if re.search(pattern, text)] for pattern in NAMES[kind])
    return next(filter(None, fitting), [])


class _Guesser:
    def __init__(self, sample: Table, roles: dict[str, str], ignored: set[str | None]) -> None:
        self.sample, self.roles, self.ignored = sample, roles, ignored

    def guess(self, role: str) -> str | None:
        by_contents = {
            "case": self._case,
            "activity": self._activity,
            "timestamp": self._timestamp,
            "start": self._start,
            "lifecycle": self._lifecycle,
        }
        found = by_contents[role]() if role in by_contents else _named(role, self._free(times=False))
        return found[0] if found else None

    @cached_property
    def _times(self) -> set[str]:
        return {name for name, column in self.sample.columns.items() if looks_like_times(name, column, share=0.5)}

    def _free(self, times: bool) -> list[str]:
        taken = {*self.roles.values(), *self.ignored}
        return [name for name in self.sample.columns if name not in taken and (name in self._times) == times]

    def _filled(self, names: list[str]) -> list[str]:
        return [name for name in names if self.sample[name].filled.mean() > 0.6]

    def _change_rate(self, name: str) -> float:
        """Return how often a case's next row has another value, or 1 if no case has two rows."""
        if "case" not in self.roles:
            return 1
        case = self.sample[self.roles["case"]].codes
        order = np.argsort(case, kind="stable")
        same_case = np.diff(case[order]) == 0
        return float((np.diff(self.sample[name].codes[order]) != 0)[same_case].mean()) if same_case.any() else 1

    def _case(self) -> list[str]:
        if named := _named("case", self._free(times=False)):
            return named
        others = {
            name for kind in ("activity", "resource", "role", "instance") for name in _named(kind, self._free(False))
        }
        names = [name for name in self._filled(self._free(False)) if name not in others and not self._is_amount(name)]
        distinct = {name: len(self.sample[name].values) for name in names}
        repeating = sorted((n for n in distinct if distinct[n] < 0.95 * len(self.sample)), key=lambda n: -distinct[n])
        if named := _named("likely case", repeating) or _named("likely case", distinct):
            return named
        # Without a name to go by, only rows that come in one block for each value are evidence enough.
        blocks = [n for n in repeating if (np.diff(self.sample[n].codes) != 0).sum() + 1 == distinct[n] > 1]
        return blocks[:1] if len(blocks) == 1 or (blocks and distinct[blocks[0]] > distinct[blocks[1]]) else []

    def _is_amount(self, name: str) -> bool:
        return bool(np.mean(Numerals.of(self.sample[name].text().values[:200]).read(".") % 1 > 0) > 0.5)

    def _activity(self) -> list[str]:
        names = [name for name in self._free(times=False) if not re.search(BEFORE_THE_CHANGE, words(name))]
        # An Activity ID with another value in every row names no step.
        names = [name for name in names if len(self.sample[name].values) <= max(20, 0.95 * len(self.sample))]
        if named := _named("activity", names):
            return named
        rates = {name: self._change_rate(name) for name in self._filled(names) if self._is_label(name)}
        changing = sorted((name for name in rates if rates[name] > 0.2), key=lambda name: -rates[name])
        clear = len(changing) == 1 or (changing and rates[changing[0]] > 1.5 * rates[changing[1]])
        return _named("likely activity", changing) or (changing if clear else [])

    def _is_label(self, name: str) -> bool:
        column = self.sample[name]
        few = len(column.values) <= max(20, min(1000, len(self.sample) / 4))
        return bool(column.is_text and few and Numerals.of(column.values).numeric.mean() < 0.5)

    def _event_times(self) -> list[str]:
        """Return the time columns that move on within a case, or all of them if none does."""
        times = self._free(times=True)
        times = [name for name in times if not re.search(NOT_WHEN_IT_HAPPENED, words(name))] or times
        times = sorted(times, key=lambda name: -round(self._change_rate(name), 1))
        return [name for name in self._filled(times) if self._change_rate(name) > 0] or times

    def _timestamp(self) -> list[str]:
        times = self._event_times()
        if not times:
            others = self._free(times=False)
            return _named("exact moment", others) or [name for name in others if self._holds_epoch(name)]
        starts = _named("start", times)
        # In a small export most ends may still be empty.
        ends = [name for name in self._free(True) if starts and re.search(NAMES["end"][0], words(name))]
        ends = [name for name in ends if self._change_rate(name) > 0 or not self._change_rate(starts[0])]
        standard = [name for name in times if name == "time:timestamp"]
        others = [name for name in times if name not in starts]
        ends += [name for name in others if re.search(NAMES["end"][0], words(name))]
        weaker = _named("exact moment", others) or _named("end", others) or _named("moment", others)
        return standard or ends or weaker or starts

    def _holds_epoch(self, name: str) -> bool:
        values = self.sample[name].text().values
        return len(values) > 1 and bool(matching(values, r"^1\d{9}(\d{3})?$").all())

    def _start(self) -> list[str]:
        if "timestamp" not in self.roles:
            return []
        moving = self._change_rate(self.roles["timestamp"]) > 0
        times = [name for name in self._filled(self._event_times()) if self._change_rate(name) > 0 or not moving]
        times = [name for name in times if not re.search(NOT_WHEN_IT_HAPPENED, words(name))]
        plain = [name for name in times if re.fullmatch(rf"(event|created)?{_WHEN}", words(name))]
        return _named("start", times) or (plain if _named("end", [self.roles["timestamp"]]) else [])

    def _lifecycle(self) -> list[str]:
        names = self._free(times=False)
        named = [name for name in _named("lifecycle", names) if not re.search("stage|phase", words(name))]
        return named or [name for name in names if self._starts_and_completes(name)]

    def _starts_and_completes(self, name: str) -> bool:
        column = self.sample[name]
        if len(column.values) > 15 or not holds_transitions(column):
            return False
        kinds = transitions(column)
        return min((kinds == START).mean(), (kinds == COMPLETE).mean()) > 0.2 and self._change_rate(name) > 0
