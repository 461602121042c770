"""One simulated help desk, written in each shape and with the headings of several systems and languages."""

import functools
import json
import sqlite3
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

MEANINGS = ("case", "time", "user", "field", "old", "new", "status", "from", "until", "owner", "priority", "type")
MEANINGS += ("created", "updated", "due")
HEADINGS = {
    "jira": "Issue key,Changed,Author,Field,From String,To String,Status,Entered,Exited,Assignee,Priority,Issue Type,"
    "Created,Updated,Due Date",
    "database": "ticket_id,event_ts,user_id,field_name,old_value,new_value,state,valid_from,valid_to,assigned_to,"
    "priority,category,opened_at,sys_updated_on,due_by",
    "german": "Vorgang Nr,Zeitpunkt,Benutzer,Feld,Alter Wert,Neuer Wert,Status,Von,Bis,Bearbeiter,Priorität,Art,"
    "Erstellt am,Geändert am,Fällig am",
    "french": "Demande,Horodatage,Auteur,Champ,Ancienne valeur,Nouvelle valeur,État,Du,Au,Responsable,Priorité,Nature,"
    "Créé le,Mis à jour,Échéance",
    "japanese": "番号,日時,変更者,項目,変更前,変更後,ステータス,開始,終了,担当者,優先度,種別,作成日,更新日,期限",
    "unknown": "Tikiti,Wakati,Mtumiaji,Sehemu,Zamani,Mpya,Hali,Kuanzia,Hadi,Mmiliki,Umuhimu,Aina,Iliundwa,Ilisasishwa,"
    "Mwisho",
}
STATUSES = ("New", "Assigned", "In progress", "Waiting", "Solved", "Closed")
CUT_OFF = pd.Timestamp("2024-06-01", tz="UTC")


def headings(language):
    return dict(zip(MEANINGS, HEADINGS[language].split(","), strict=True))


@functools.cache
def tickets(seed=0, cases=60):
    """Return a row for each status reached, with the priority and the owner at that time. Shared: do not edit."""
    random = np.random.default_rng(seed)
    case, step = np.divmod(np.arange(cases * len(STATUSES)), len(STATUSES))
    hours = np.where(step == 0, 0, random.gamma(2, 24, len(case))).reshape(cases, -1).cumsum(axis=1).ravel()
    starts = np.sort(random.uniform(-60 * 24, -1, cases))
    is_raised = (random.random(cases) < 0.3)[case] & (step >= 2)
    table = pd.DataFrame(
        {
            "case": "T-" + pd.Series(case + 100).astype("str"),
            "status": np.take(STATUSES, step),
            "time": CUT_OFF + pd.to_timedelta(((starts[case] + hours) * 3600).astype(int), "s"),
            "user": random.choice(["Ann", "Bo", "Cy", "Di", "Ed"], len(case)),
            "type": random.choice(["Bug", "Request"], cases)[case],
            "priority": np.where(is_raised, "Urgent", random.choice(["Low", "Medium", "High"], cases)[case]),
            "owner": np.where(step > 0, random.choice(["Flo", "Gus", "Hal"], cases)[case], None),
        }
    )
    return table[(table["time"] <= CUT_OFF) & ((step != 3) | (random.random(cases) < 0.5)[case])].reset_index(drop=True)


def as_events(table, names):
    return table[["case", "status", "time", "type"]].rename(columns=names)


def as_changes(table, names, creation="status", old_values=True, present=False):
    """The `creation` is a change of the status from nothing, a row of its own, or a column."""
    cases, parts = table.groupby("case"), []
    for field in ("status", "owner", "priority"):
        old = cases[field].shift()
        rows = table.assign(field=names[field], old=old, new=table[field])[table[field].notna() & (table[field] != old)]
        if field == "status" and creation == "row":
            rows = rows.assign(field=rows["field"].where(old.notna(), "created"), new=rows["new"].where(old.notna()))
        parts.append(
            rows[old.notna()[rows.index]] if field == "priority" or (field, creation) == ("status", "column") else rows
        )
    history = pd.concat(parts).sort_index(kind="stable")
    of_cases = {name: cases[name].transform("last") for name in ("status", "priority") * present}
    of_cases |= {"created": cases["time"].transform("min")} if creation == "column" else {}
    columns = ["case", "type", "time", "user", "field", *["old"] * old_values, "new"]
    return history[columns].assign(**of_cases).rename(columns=names)


def as_intervals(table, names):
    until = table.groupby("case")["time"].shift(-1)
    later = {"Spent": (until - table["time"]).dt.total_seconds(), "Flag": until.isna()}
    stays = table[["case", "status", "type"]].assign(**{"from": table["time"], "until": until}, **later)
    return stays.rename(columns=names)


def as_cases(table, names):
    cases = table.groupby("case")
    dates = table.pivot(index="case", columns="status", values="time")[list(STATUSES)]
    today = cases[["type", "status", "time"]].last().rename(columns={"time": "updated"})
    due = cases["time"].min() + pd.to_timedelta(today["type"].map({"Bug": 6, "Request": 12}), "D")
    return today.assign(due=due).join(dates).reset_index().rename(columns=names)


def as_ocel(table, path, encoding):
    """Write tickets, whose priority changes, and the people who work on them."""
    rows = table.assign(id=table.index.map("e{}".format), time=table["time"].map(pd.Timestamp.isoformat))
    values = rows.drop_duplicates(["case", "priority"])
    values = values.assign(time=values["time"].where(values["case"].duplicated(), "1970-01-01T00:00:00Z"))
    objects = [
        {
            "id": case,
            "type": "ticket",
            "attributes": own[["time"]].assign(name="priority", value=own["priority"]).to_dict("records"),
        }
        for case, own in values.groupby("case")
    ] + [{"id": user, "type": "person", "attributes": []} for user in rows["user"].unique()]
    events = rows.to_dict("records")
    {"json": _ocel_json, "xml": _ocel_xml, "sqlite": _ocel_sqlite, "csv": _ocel_csv, "flat": _ocel_flat}[encoding](
        path, events, objects
    )


def _ocel_json(path, events, objects):
    events = [
        {"id": one["id"], "type": one["status"], "time": one["time"]}
        | {"relationships": [{"objectId": one[kind], "qualifier": ""} for kind in ("user", "case")]}
        for one in events
    ]
    path.write_text(json.dumps({"objectTypes": [], "eventTypes": [], "objects": objects, "events": events}))


def _ocel_xml(path, events, objects):
    parts = ["<log><object-types/><event-types/><objects>"]
    for one in objects:
        own = "".join(
            '<attribute name="{name}" time="{time}">{value}</attribute>'.format(**a) for a in one["attributes"]
        )
        parts.append(f'<object id="{one["id"]}" type="{one["type"]}"><attributes>{own}</attributes></object>')
    parts.append("</objects><events>")
    for one in events:
        related = "".join(f'<relationship object-id="{one[kind]}" qualifier=""/>' for kind in ("user", "case"))
        facts = f'id="{one["id"]}" type={quoteattr(one["status"])} time="{one["time"]}"'
        parts.append(f"<event {facts}><objects>{related}</objects></event>")
    path.write_text("\n".join([*parts, "</events></log>"]))


def _ocel_sqlite(path, events, objects):
    events = pd.DataFrame(events)
    values = [
        (one["id"], a["time"], a["value"], "priority" if n else None)
        for one in objects
        for n, a in enumerate(one["attributes"])
    ]
    tables = {
        "event": ("id type", events[["id", "status"]].to_numpy()),
        "object": ("id type", [(one["id"], one["type"]) for one in objects]),
        "event_object": (
            "event_id object_id qualifier",
            events.melt("id", ["user", "case"])[["id", "value", "variable"]].to_numpy(),
        ),
        "object_object": ("source_id target_id qualifier", []),
        "event_map_type": ("type type_map", [(name, name) for name in STATUSES]),
        "object_map_type": ("type type_map", [(name, name) for name in ("ticket", "person")]),
        "object_ticket": ("id time priority changed_field", [(a, b.replace("Z", "+00:00"), *c) for a, b, *c in values]),
        "object_person": ("id", events["user"].unique()),
    } | {f"event_{name}": ("id time", own[["id", "time"]].to_numpy()) for name, own in events.groupby("status")}
    with (database := sqlite3.connect(path)):
        for name, (columns, rows) in tables.items():
            names = [column if column == "priority" else f"ocel_{column}" for column in columns.split()]
            pd.DataFrame(rows, columns=names).to_sql(name, database, index=False)
    database.close()


def _ocel_csv(path, events, objects):
    events = pd.DataFrame(events)
    ticket = events["case"] + '{"priority": "' + events["priority"] + '"}'
    columns = {"id": events["id"], "activity": events["status"], "timestamp": events["time"]}
    pd.DataFrame(columns | {"ot:person": events["user"], "ot:ticket": ticket}).to_csv(path, index=False)


def _ocel_flat(path, events, objects):
    events = pd.DataFrame(events)
    columns = {"ocel:eid": events["id"], "ocel:activity": events["status"], "ocel:timestamp": events["time"]}
    related = {
        f"ocel:type:{kind}": "['" + events[name] + "']" for kind, name in (("person", "user"), ("ticket", "case"))
    }
    pd.DataFrame(columns | related | {"priority": events["priority"]}).to_csv(path, index=False)
