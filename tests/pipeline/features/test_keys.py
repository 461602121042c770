from hypothesis import given
from hypothesis import strategies as st

from pipeline.features.keys import KINDS, FeatureKey, Influencer, label_of

FEATURES = st.builds(FeatureKey, st.sampled_from(sorted(KINDS)), st.text("a:=[,)%25 \n{}é"))
ENDS = st.none() | st.sampled_from([-3.5, 0, 1, 0.125, 2e-7, 1e15])


@given(
    st.builds(Influencer, FEATURES)
    | st.builds(Influencer, FEATURES, st.text("a:=[,)%\n"))
    | st.builds(Influencer, FEATURES, st.none(), st.tuples(ENDS, ENDS))
)
def test_a_key_gives_back_its_influencer_whatever_the_names_hold(influencer):
    assert Influencer.parse(str(influencer)) == influencer


def test_labels_derive_from_keys():
    keys = ["text:Channel=Broker", "number:Amount[5000,)", "count:Call[2,3)", "age[,0.5)", "overdue", "Age < 3"]
    assert list(map(label_of, keys)) == [
        "Channel = Broker",
        "Amount ≥ 5,000",
        "Call: done twice",
        "Case age < 12 h",
        "The deadline has passed",
        "Age < 3",
    ]
