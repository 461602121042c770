"""Guesses which column is the case, the activity, the time and so on, from names and from contents."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.logs.columns.lifecycle import COMPLETE, START, holds_transitions, transitions
from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.times import TIME_WORDS, looks_like_times, rough_instants
from pipeline.logs.options import Question, ReadOptions
from pipeline.logs.table import Table, matching, words

SAMPLE_ROWS = 20_000
MIN_CASES = 8
"""The first row of any group is likely to be some case's first, so few groups prove nothing."""
MAX_CANDIDATES = 20
"""Of columns that are compared in pairs."""
REQUIRED = {"case": "the case id", "activity": "the activity", "timestamp": "the time"}
ROLES = (*REQUIRED, "start", "resource", "role", "lifecycle", "instance", "sorting")

_ID = r" ?(id|key|number|no|nr|num|nummer|identifier|ref|reference)"
_CASE_NOUN = (
    r"(ticket|incident|order|request|application|claim|patient|invoice|issue|document|loan|session|po|sr|vorgangs?|"
    r"auftrags?|fall|caso|dossier|zaak|pratica|encounter|visit|admission|docket|beleg|commande|expediente|pedido|"
    r"demande|solicitud|chamado|richiesta|melding|anfrage|antrag|opportunity|work ?item)"
)
STATUS = (
    r"status|state|statut|[eé]tat|estado|stato|zustand|toestand|stan|stav|tila|durum|állapot|статус|состояние|"
    r"状态|ステータス|상태"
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
        rf"\b({STATUS})\b",
        r"^(new|to) ?(value|string)$|^name$",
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
        rf"^(user|employee|agent|performer|originator|operator|worker|actor|clerk|author|benutzer|bearbeiter)"
        rf"({_ID}| ?name)?$",
        r"^(sachbearbeiter|mitarbeiter|utilisateur|usuario|recurso|autore?|auteur|utente|gebruiker)$",
        r"(performed|executed|updated|changed|edited|handled|done) by( id| name)?$|^geändert von$",
        r"^(assigned to|assignee|owner|responsable)$",
        r"^created by( id| name)?$",
    ),
    "role": (r"^org role$", r"^(role|rolle|rôle|rol|ruolo)$", r"\brole$|^(agent|job) (position|title)$"),
    "lifecycle": (r"life ?cycle",),
    "instance": (r"^concept instance$|^activity instance( id)?$",),
    "sorting": (r"^(\.order|sorting|sort( ?(key|order|index))?|event (order|index|sequence))$",),
}
NOT_WHEN_IT_HAPPENED = (
    r"plan|due|deadline|expect|target|schedul|birth|fällig|frist|soll|échéance|prévu|vencim|scadenza|prazo|"
    r"^case |sync|\b(load|export|extract|ingest|etl)"
)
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
    left_out = {table.find(name) for name in (*options.ignore, *table.unused)}
    guesser = _Guesser(table.head(SAMPLE_ROWS), roles, left_out)
    for role in ("case", "timestamp", "start", "lifecycle", "instance", "sorting", "resource", "role", "activity"):
        is_open = role not in roles and (role in REQUIRED or (given[role] is None and role not in known))
        if is_open and (name := guesser.guess(role)):
            roles[role] = name
    refines = "lifecycle" in roles and not holds_transitions(table[roles["lifecycle"]])
    if refines and given["activity"] and not given["lifecycle"]:
        del roles["lifecycle"]  # The activity is as the user wants it.
    return {role: roles[role] for role in ROLES if role in roles}, [role for role in REQUIRED if role not in roles]


def opens_cases(case: Array, instants: Array, values: Array) -> bool:
    """Tell whether cases tend to begin with one value that is rare later, as they do with an activity.

    Rows of one case and time count as one. The value's share of the first must exceed its share of the others by 0.3
    and by 1 / sqrt(cases), which is at least two standard errors.
    """
    order = np.lexsort((values, instants, case))
    case, instants, values = (array[order[case[order] >= 0]] for array in (case, instants, values + 1))
    begins_case = np.diff(case, prepend=-1) != 0
    begins_time = begins_case | (np.diff(instants, prepend=0) != 0)
    is_first = begins_case[begins_time][np.cumsum(begins_time) - 1]
    counted = begins_time | (np.diff(values, prepend=-1) != 0)
    cases, later = begins_case.sum(), (begins_time & ~begins_case).sum()
    if not later:
        return False
    at_first, after = (
        np.bincount(values[counted & rows], minlength=values.max() + 1) for rows in (is_first, ~is_first)
    )
    return bool((at_first / cases - after / later).max() > 0.3 + 1 / np.sqrt(cases))


def rank_as_case(name: str) -> int:
    """Return 0 for a name that surely means the case, and more the less it does."""
    patterns = (*NAMES["case"], *NAMES["likely case"], "")
    return next(rank for rank, pattern in enumerate(patterns) if re.search(pattern, words(name)))


def named_like(kind: str, names: Iterable[str]) -> list[str]:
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
        found = by_contents[role]() if role in by_contents else named_like(role, self._free(times=False))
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
        if named := named_like("case", self._free(times=False)):
            return named
        others = {
            name
            for kind in ("activity", "resource", "role", "instance")
            for name in named_like(kind, self._free(False))
        }
        names = [name for name in self._filled(self._free(False)) if name not in others and not self._is_amount(name)]
        distinct = {name: len(self.sample[name].values) for name in names}
        repeating = [name for name in distinct if distinct[name] < 0.95 * self.sample[name].filled.sum()]
        repeating.sort(key=lambda name: -distinct[name])
        # The id of a change or a document has several rows too, but all at one time.
        repeating = [name for name in repeating if self._spans_time(name)] or repeating
        if named := named_like("likely case", repeating):
            return named
        # Without a name to go by, the evidence is a usual first step, or rows that come in one block for each value.
        for name in repeating[:MAX_CANDIDATES]:
            if MIN_CASES <= distinct[name] < len(self.sample) / 1.5 and any(self._openers(name, self._free(False))):
                return [name]
        blocks = [n for n in repeating if (np.diff(self.sample[n].codes) != 0).sum() + 1 == distinct[n] > 1]
        clear = len(blocks) == 1 or (blocks and distinct[blocks[0]] > distinct[blocks[1]])
        return named_like("likely case", distinct) or (blocks if clear else [])

    @cached_property
    def _instants(self) -> Array:
        """Of the column with the most times."""
        times = [column for name, column in self.sample.columns.items() if name in self._times]
        return rough_instants(max(times, key=lambda one: len(one.values))) if times else np.arange(len(self.sample))

    def _spans_time(self, name: str) -> bool:
        times = pd.Series(self._instants).groupby(self.sample[name].codes).agg(["nunique", "size"])
        return bool((times["nunique"] > 1).sum() >= (times["size"] > 1).sum() / 2)

    def _openers(self, case: str, names: list[str]) -> Iterator[str]:
        cases = self.sample[case].codes
        return (name for name in names[:MAX_CANDIDATES] if opens_cases(cases, self._instants, self.sample[name].codes))

    def _is_amount(self, name: str) -> bool:
        return bool(np.mean(Numerals.of(self.sample[name].text().values[:200]).read(".") % 1 > 0) > 0.5)

    def _activity(self) -> list[str]:
        names = [name for name in self._free(times=False) if not re.search(BEFORE_THE_CHANGE, words(name))]
        # An Activity ID with another value in every row names no step.
        names = [name for name in names if len(self.sample[name].values) <= max(20, 0.95 * len(self.sample))]
        if named := named_like("activity", names):
            return named
        rates = {name: self._change_rate(name) for name in self._filled(names) if self._is_label(name)}
        changing = sorted((name for name in rates if rates[name] > 0.2), key=lambda name: -rates[name])
        clear = len(changing) == 1 or (changing and rates[changing[0]] > 1.5 * rates[changing[1]])
        clear = clear or ("case" in self.roles and any(self._openers(self.roles["case"], changing[:1])))
        likely = named_like("likely activity", changing) or (changing if clear else [])
        return [*self._names_of(likely[0], changing), *likely] if likely else []

    def _names_of(self, code: str, names: list[str]) -> list[str]:
        """Return the columns that have a name for each value of a column of keys."""
        codes = self.sample[code].codes.astype(np.int64) * (len(self.sample) + 1)
        named = [name for name in names if re.search(rf"{_ID}$", words(code)) and re.search("name|label", words(name))]
        return [name for name in named if len(set(codes + self.sample[name].codes)) == len(set(codes))]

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
            return named_like("exact moment", others) or [name for name in others if self._holds_epoch(name)]
        starts = named_like("start", times)
        # In a small export most ends may still be empty.
        ends = [name for name in self._free(True) if starts and re.search(NAMES["end"][0], words(name))]
        ends = [name for name in ends if self._change_rate(name) > 0 or not self._change_rate(starts[0])]
        standard = [name for name in times if name == "time:timestamp"]
        others = [name for name in times if name not in starts]
        ends += [name for name in others if re.search(NAMES["end"][0], words(name))]
        weaker = named_like("exact moment", others) or named_like("end", others) or named_like("moment", others)
        return standard or ends or weaker or starts

    def _holds_epoch(self, name: str) -> bool:
        values = self.sample[name].text().values
        return len(values) > 1 and bool(matching(values, r"^1\d{9}(\d{3})?$").all())

    def _start(self) -> list[str]:
        if "timestamp" not in self.roles:
            return []
        moving = self._change_rate(self.roles["timestamp"]) > 0
        surely = [name for name in self._free(times=True) if re.search(NAMES["start"][0], words(name))]
        times = [
            name
            for name in dict.fromkeys([*self._filled(self._event_times()), *surely])
            if self._change_rate(name) > 0 or not moving
        ]
        times = [name for name in times if not re.search(NOT_WHEN_IT_HAPPENED, words(name))]
        plain = [name for name in times if re.fullmatch(rf"(event|created)?{_WHEN}", words(name))]
        return named_like("start", times) or (plain if named_like("end", [self.roles["timestamp"]]) else [])

    def _lifecycle(self) -> list[str]:
        names = self._free(times=False)
        named = [name for name in named_like("lifecycle", names) if not re.search("stage|phase", words(name))]
        return named or [name for name in names if self._starts_and_completes(name)]

    def _starts_and_completes(self, name: str) -> bool:
        column = self.sample[name]
        if len(column.values) > 15 or not holds_transitions(column):
            return False
        kinds = transitions(column)
        return min((kinds == START).mean(), (kinds == COMPLETE).mean()) > 0.2 and self._change_rate(name) > 0
