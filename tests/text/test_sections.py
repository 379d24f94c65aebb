import json
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrid.errors import MridError
from mrid.text.sections import MAX_REPORT_CHARACTERS, Sections, free_sections, mimic_sections

BANNER = f"{'FINAL REPORT':>45}\n"
# Header names, and the section that the official parser takes each for.
NAMES = {
    "FINDINGS": "findings",
    "  FINDINS ": "findings",
    "CHEST TUBES": "findings",
    "PA AND LATERAL VIEWS": "findings",
    "FINDINGS/HISTORY": "findings",
    "IMPRESSION": "impression",
    "CONCLUSION": "impression",
    "NDICATION": "impression",
    "FINDINGS, IMPRESSION": "impression",
    "INDICATION": "other",
    "CHEST HISTORY": "other",
    "COMPARISON (PORTABLE)": "other",
    "WET READ": "other",
}
PIECES = [
    *(f"\n {name}:" for name in NAMES),
    *("\n Findings:", "\n AP CHEST, 5 AM:", "\nIMPRESSION:", "\n FINDINGS :"),
    *(" ", "  ", "\t", "\n", "\n \n", "\n \n", " a.", " b 2.5 cm.", "\n c ___"),
]
mimic_report = st.lists(st.sampled_from(PIECES), max_size=16).map("".join)
prose = st.lists(
    st.sampled_from(["Clear lungs.", "No effusion, as before.", "tip at 2.5 cm.", "Rt: fine."]), min_size=1
).map(" ".join)


def plain_sections(report):
    """The official parser's rules, one character at a time and with no regular expression."""
    parts, at = [["other", ""]], 0
    while at < len(report):
        name, colon, after = report[at + 2 :].partition(":")
        is_name = name and set(name) <= set(string.ascii_uppercase + " ()/,-")
        if report.startswith("\n ", at) and is_name and colon and after[:1].isspace():
            parts.append([{known.strip(): kind for known, kind in NAMES.items()}[name.strip()], ""])
            at += len(f"\n {name}: ")
        else:
            parts[-1][1] += report[at]
            at += 1
    parts = [(kind, body) for kind, body in parts if kind == "other" or body.strip()]
    if wanted := {kind: body.strip() for kind, body in parts if kind != "other"}:
        return Sections(**wanted)
    _, *later = parts[-1][1].split("\n \n")
    return Sections(last_paragraph="\n \n".join(later).strip() if later else None)


def test_the_parser_agrees_with_the_official_ones_recorded_answers(real_data):
    cases = [json.loads(line) for line in (real_data / "section-cases.jsonl").read_text().splitlines()]
    assert len(cases) == 300
    for case in cases:
        assert mimic_sections(case.pop("report")) == Sections(**case)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (" FINDINGS:  A.\n IMPRESSION:  B.\n", Sections("A.", "B.")),
        (" FINDINGS:\n \n IMPRESSION:  B.\n", Sections(None, "B.")),
        (" FINDINGS: \n IMPRESSION:  B.\n", Sections(None, "B.")),
        (" FINDINGS:\n IMPRESSION:  B.\n", Sections("IMPRESSION:  B.")),
        (" FINDINGS:  A.\n \n CHEST TUBES:  C.\n", Sections("C.")),
        (" COMPARISON:  None.\n \n A.\n \n B.\n", Sections(last_paragraph="A.\n \n B.")),
        (" PORTABLE CHEST\n \n A.\n", Sections(last_paragraph="A.")),
        (" Findings:  A.\n", Sections()),
        (" AP CHEST, 5 AM:  A.\n", Sections()),
    ],
)
def test_the_official_parsers_quirks_are_kept(body, expected):
    assert mimic_sections(BANNER + body) == expected


def test_an_addendums_impression_loses_to_the_original():
    report = f" FINAL ADDENDUM\n IMPRESSION:  Later.\n {'_' * 78}\n{BANNER} IMPRESSION:  First.\n"
    assert mimic_sections(report).text == "First."


@settings(max_examples=400)
@given(mimic_report, st.sampled_from(["\n", "\r\n"]))
def test_the_parser_equals_its_rules_applied_plainly(report, line_end):
    assert mimic_sections(report.replace("\n", line_end)) == plain_sections(report)


@given(st.lists(st.one_of(st.sampled_from(PIECES), st.text(max_size=5))).map("".join))
def test_no_text_crashes_a_parser_or_gains_words(report):
    for sections in (mimic_sections(report), free_sections(report)):
        for word in re.findall("[a-zA-Z]+", sections.text or ""):
            assert word in re.sub(r"[\W_]", "", report)


@given(
    prose,
    prose,
    st.sampled_from([str.upper, str.lower, str.title]),
    st.sampled_from(["\n{}: ", "\r\n\r\n{}:\r\n", "\n**{}:** ", "\n## {}\n", "\n{} - ", " {}: "]),
)
def test_headers_are_found_in_any_case_and_dress(findings, impression, case, dress):
    bodies = {"history": "Cough.", "findings": findings, "impression": impression, "signed by": "Dr Example"}
    report = "".join(dress.format(case(name)) + body for name, body in bodies.items())
    assert free_sections(report) == Sections(findings, impression)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Clear lungs.\nNo effusion.", "Clear lungs. No effusion."),
        ("Discussed these findings: none urgent.", "Discussed these findings: none urgent."),
        ("Clear lungs.\nElectronically signed by: Dr Example", "Clear lungs."),
        ("FINDINGS:\nLUNGS: Clear.\nHEART: Normal.\nIMPRESSION:", "LUNGS: Clear. HEART: Normal."),
        ("Impression: B.\nFindings: A.", "A. B."),
        (BANNER + " PORTABLE CHEST:  A.\n", "A."),
        ("History: cough.", None),
        (" . ", None),
    ],
)
def test_other_hospitals_reports(report, expected):
    assert free_sections(report).text == expected


@pytest.mark.parametrize("parse", [mimic_sections, free_sections])
def test_an_overlong_report_is_refused(parse):
    with pytest.raises(MridError, match="the limit is 20,000"):
        parse("a" * (MAX_REPORT_CHARACTERS + 1))
