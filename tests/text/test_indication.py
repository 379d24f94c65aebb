import pytest

from mrid.text.sections import find_indication, free_sections, mimic_sections, without_findings

SECRET = "The zebra sign is seen at the left base."


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (f" FINAL REPORT\n INDICATION:  Cough\n and fever.\n \n FINDINGS:  {SECRET}\n", "Cough and fever."),
        (f"Clinical history: Cough. Findings: {SECRET} Impression: Zebra.", "Cough."),
        (f" HISTORY:  Cough.\n \n {SECRET}\n \n IMPRESSION:  Zebra.\n", "Cough."),
        (f" FINAL REPORT\n INDICATION:  Cough.\n PA AND LATERAL CHEST:  {SECRET}\n", "Cough."),
        (f" FINAL REPORT\n X\n CHEST:  Given this history: {SECRET}\n", None),
        (f" FINAL REPORT\n X\n CHEST:  Unlike the History: {SECRET}\n", None),
        (f"FINDINGS: Clear. History: {SECRET}", None),
        (f"INDICATION: {SECRET}\nFINDINGS: {SECRET.upper()}", None),
        (SECRET, None),
        (" PFI:  New zebra.\n ____\n FINAL REPORT\n INDICATION: Cough.\n \n FINDINGS: A zebra is seen.", "Cough."),
        ("Indication: Cough.\n\nPFI: New zebra.\n\nFindings: A zebra is seen.", "Cough."),
        (f"Indication: Cough. {SECRET} Impression: Pneumonia.", "Cough."),
        ("Indication: Cough. Fever.\n\nImpression: Pneumonia.", "Cough. Fever."),
        ("Indication: Evaluate for pneumonia.\nImpression: Pneumonia.", "Evaluate for pneumonia."),
        ("Indication: Pneumonia.\nFindings: No sign of pneumonia.", "Pneumonia."),
    ],
)
def test_the_indication_holds_nothing_that_the_study_found(report, expected):
    text = mimic_sections(report).text or free_sections(report).text
    assert without_findings(find_indication(report), text) == expected
