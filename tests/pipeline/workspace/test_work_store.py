from concurrent.futures import ThreadPoolExecutor

import pytest

from pipeline.core.errors import InputError
from pipeline.workspace import Settings, Workspace


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def work(request, tmp_path):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    workspace = Workspace(Settings(folder=tmp_path, database_url=url) if url else tmp_path)
    yield workspace.work_store, workspace.create_project("Loans")
    workspace.close()


def test_notes_outlast_a_second_mark_the_end_of_a_snooze_and_reopening(work):
    store, project = work
    store.snooze(project, ["A"], days=-1, note="Called")
    assert (store.states(project), store.marks(project, ["A"])["A"].note) == ({}, "Called")
    store.mark_handled(project, ["A", "B"])
    for _ in range(2):
        store.snooze(project, ["A"], days=1, note="Wrote\nto them")
    assert store.states(project) == {"A": "snoozed", "B": "handled"}
    store.reopen(project, ["A"], "No answer")
    assert store.states(project) == {"B": "handled"}
    assert store.marks(project, ["A"])["A"].note.splitlines() == ["Called", "Wrote to them", "No answer"]


def test_a_view_is_not_replaced_by_saving_another_of_its_name(work):
    store, project = work
    store.save_view(project, "Mine", {"status": ["over"]})
    with pytest.raises(InputError, match="already is a view"):
        store.save_view(project, " Mine", {"status": ["ok"]})
    assert [view.choices for view in store.views(project)] == [{"status": ["over"]}]


def test_an_action_has_a_name_and_an_author_and_can_be_taken_back(work):
    store, project = work
    store.snooze(project, ["A"], days=1)
    called, _ = store.mark_handled(project, ["A", "B"], name="Called", who="ann")
    assert store.mark_handled(project, ["A"], name=" called", who="ann")[0].id == called.id
    assert (store.names(project), store.marks(project, ["A"])["A"].latest.who) == (["Called"], "ann")
    assert [store.take_back(project, called.id) for _ in range(2)] == [True, False]
    assert store.states(project) == {"A": "snoozed", "B": "handled"}
    assert store.handlings(project)["case_id"].tolist() == ["B"]


def test_notes_and_assignments_leave_a_case_on_the_list(work):
    store, project = work
    store.assign(project, ["A", "B"], "Ann")
    store.assign(project, ["B"], "")
    store.add_note(project, ["A"], "Waiting for the bank")
    assert (store.states(project), store.assignees(project)) == ({}, {"A": "Ann"})
    store.delete_notes(project, ["A"])
    assert [action.kind for action in store.marks(project, ["A"])["A"].actions] == ["assigned"]
    with pytest.raises(InputError, match="Write the note"):
        store.add_note(project, ["A"], " \n")


def test_the_same_action_from_several_writers_at_once_is_recorded_once(work):
    store, project = work
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: store.mark_handled(project, ["A", "B"], name="Called"), range(4)))
    actions = store.actions(project)
    assert sorted(action.case_id for action in actions) == ["A", "B"]
    assert store.tally(project) == (2, actions[0].created_at)
