import pandas as pd

from mrid.training.balance import count_findings
from mrid.training.samples import forward_samples, repeats_for_findings


def test_a_training_study_is_repeated_for_each_finding_that_it_may_have():
    texts = ["No effusion.", "Cardiomegaly. Possible pneumonia. No edema.", "Small effusion.", "Cardiomegaly."]
    reports = pd.DataFrame({"study_id": list("abcd"), "text": texts})
    pairs = reports[["study_id"]].assign(image_id=list("ABCD"), prior_image_id=None, split=[*["train"] * 3, "val"])
    counts = count_findings(pairs, reports, None)
    assert counts.to_dict("list") == {"image_id": list("ABC"), "findings": [0, 2, 1]}
    added = repeats_for_findings(forward_samples(pairs, reports, "train", True), counts, 2)
    assert "".join(sample.image_id for sample in added) == "BBBBCC"
