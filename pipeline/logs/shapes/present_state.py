"""Columns that were written at the export, or after the row that holds them, and so must not describe the past."""

import re

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.roles import STATUS
from pipeline.logs.table import Column, words

UPDATED = (
    r"updat|modif|chang|\b(last|latest|viewed|current)\b|geändert|änderung|aktualis|letzte|mise? à jour|derni|actualiz|"
    r"atualiz|[uú]ltim|aggiorn|gewijzigd|bijgewerkt|laatste"
)
OUTCOME = (
    rf"\b({STATUS}|stage|phase|active|progress|outcome|result|age)\b|status|resol|clos(e|ed|ure)\b|reopen|reassign|"
    r"assign(ee|ed|ment)|owner|duration|elapsed|spent|breach|made sla|lösung|geschlossen|bearbeiter|dauer|clôtur|résol|"
    r"responsab|assigné|asignad|cierre|durée|duraci|mod count|(days|hours) open|comments\b"
)
MIN_ROWS = 10
MAX_VALUES = 30


def is_named_so(name: str, column: Column) -> bool:
    """Tell by the name. A State with many values is a part of an address."""
    is_address = words(name) == "state" and len(column.values) > MAX_VALUES / 2
    return bool(re.search(f"{UPDATED}|{OUTCOME}", words(name))) and not is_address


def foretells(column: Column, fact: Array) -> bool:
    """Tell whether a column's few values, or its being empty, leave at most a fifth of the errors about a fact."""
    baseline = min(fact.sum(), (~fact).sum())
    groups = column.codes + 1 if len(column.values) <= min(MAX_VALUES, len(fact) / 4) else column.filled.astype(int)
    errors = np.minimum(np.bincount(groups, fact), np.bincount(groups, ~fact)).sum()
    return bool(baseline >= 2 and errors <= baseline / 5)


def measures(column: Column, lengths: Array) -> bool:
    """Tell whether a column's numbers rise with these lengths of time (Spearman's rho of 0.9 or more)."""
    text = column.text()
    pairs = pd.DataFrame({"number": text.spread(Numerals.of(text.values).read("."), np.nan), "length": lengths})
    return bool(pairs.corr("spearman", min_periods=MIN_ROWS).to_numpy()[0, 1] >= 0.9)
