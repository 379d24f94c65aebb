from benchmarks.mimic_tree import write_mimic_tree
from tests.sources.datasets import counted, run_stages


def test_the_benchmarks_tree_has_its_share_of_mimic_and_goes_through_the_real_stages(tmp_path):
    write_mimic_tree(tmp_path / "download", share=0.004)
    cohort = run_stages(tmp_path / "project", tmp_path / "download").cohort
    assert cohort["listed"] == {"patients": 262, "studies": 911, "images": 1508}
    assert set(counted(cohort["excluded_studies"])) == {"no_frontal_view", "no_findings_or_impression"}
