import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from mrid.sources.cohort.accounts import describe_cohort
from mrid.sources.cohort.pairs import build_pairs, find_doubts
from mrid.tables.frames import empty_table

VIEW_ORDER = ["pa", "ap", "frontal"]
SPLITS = {"p": "train", "q": "val", "r": "held_out"}
TEXTS = ["Clear.", "Clear.", None, "no report"]
film = st.tuples(st.sampled_from([*VIEW_ORDER, "other", "unknown"]), st.sampled_from([True, True, False]))
study = st.tuples(
    st.sampled_from("pppqr"),
    st.sampled_from([None, -1, 0, 0.5, 2, 3]),  # So few that ties are common.
    st.sampled_from(TEXTS),
    st.lists(film, min_size=1, max_size=3),
)
studies = st.lists(study, min_size=1, max_size=14)


def tables(drawn):
    rows = [
        (patient, f"s{number}", f"i{number}-{place}", view, time, SPLITS[patient], True, readable, text)
        for number, (patient, time, text, films) in enumerate(drawn)
        for place, (view, readable) in enumerate(films)
    ]
    columns = ["patient_id", "study_id", "image_id", "view", "time", "split", "downloaded", "readable", "text"]
    images = pd.DataFrame(rows, columns=columns).astype({"time": float})
    reports = images.loc[images["text"] != "no report", ["study_id", "text"]].drop_duplicates()
    return images, images.loc[images["readable"], "image_id"].tolist(), reports


def plain_pairs(images):
    chosen = {}
    usable = [row for row in images.itertuples() if row.readable and row.view in VIEW_ORDER and row.split != "held_out"]
    for row in sorted(usable, key=lambda row: (VIEW_ORDER.index(row.view), row.image_id)):
        chosen.setdefault(row.study_id, row)
    pairs = set()
    for row in chosen.values():
        earlier = [other for other in chosen.values() if other.patient_id == row.patient_id and other.time < row.time]
        prior = max(earlier, key=lambda other: (other.time, other.study_id), default=None)
        link = (prior.study_id, prior.image_id, row.time - prior.time) if prior else (None, None, None)
        if row.text == "Clear.":
            pairs.add((row.patient_id, row.study_id, row.image_id, *link, row.split))
    return pairs


@given(studies, st.integers(0, 1000))
def test_pairs_equal_a_plain_search_whatever_the_order_of_rows(drawn, seed):
    images, readable, reports = tables(drawn)
    pairs = build_pairs(images.sample(frac=1, random_state=seed), readable, reports.dropna()["study_id"])
    assert pairs["study_id"].is_unique
    assert set(pairs.astype(object).where(pairs.notna(), None).itertuples(index=False, name=None)) == plain_pairs(
        images
    )


@settings(max_examples=25)
@given(studies)
def test_every_study_and_image_is_used_or_excluded_exactly_once(drawn):
    images, readable, reports = tables(drawn)
    pairs = build_pairs(images, readable, reports.dropna()["study_id"])
    cohort = describe_cohort(
        images, readable, reports, pairs, empty_table(["image_id", "reason"]), find_doubts(images, readable, reports)
    )
    kept = sum(split["studies"] for split in cohort["splits"].values())
    assert kept + sum(cohort["excluded_studies"].values()) == len(drawn)
    used = {*pairs["image_id"], *pairs["prior_image_id"].dropna()}
    assert len(used) + sum(cohort["excluded_images"].values()) == len(images)
