import pytest

from dashboard.cli.options import flag
from dashboard.frame.messages import worded
from pipeline.core.errors import InputError
from pipeline.services.jobs import Jobs
from pipeline.workspace import Workspace
from pipeline.workspace.job_store import Job


@pytest.mark.parametrize(
    ("word", "remedy"),
    [
        (lambda error: error.worded(flag), "Give --end-activity, --sheet or --as-of."),
        (worded, "Give “Its last step is one of”, “Sheet” or “Day to replay”."),
        (str, "Give `end_activities`, `sheet` or `as_of`."),
    ],
)
def test_each_door_words_a_failed_jobs_remedy_and_leaves_the_users_text_alone(tmp_path, word, remedy):
    workspace = Workspace(tmp_path)
    cause, store = "No column is named '--sheet {as_of}'.", workspace.job_store
    error = InputError(cause, "Give {end_activities}, {sheet} or {as_of}.").about("log.csv")
    job = store.add(Job(kind="read", title="Read"))
    store.fail(store.claim(job.id), error.cause, error.remedy)
    assert word(Jobs(workspace).status(job.id).failure) == f"log.csv: {cause} {remedy}"
