"""What a DICOM file's tags say that it shows."""

import re

import pydicom

# OT and SC are what converters write when they do not know. DR and XR are not in the standard, but are met.
RADIOGRAPHS = {"CR", "DX", "RG", "DR", "XR", "OT", "SC"}
# Sites type anything in BodyPartExamined ("PORT CHEST", "TORAX"), so only a part known to be another is refused.
CHEST_WORDS = re.compile(r"CHEST|TH?ORAX|TORACE|LUNG|HEART|RIB|CXR")
OTHER_BODY_PARTS = re.compile(
    r"ABD|PELVI|SPINE|SKULL|BRAIN|BREAST|SHOULDER|CLAVICLE|SCAPULA|HUMERUS|ELBOW|WRIST|FINGER|THUMB|FEMUR|KNEE|PATELLA"
    r"|TIBIA|FIBULA|ANKLE|CALCANEUS|EXTREM|SACRUM|COCCYX|SINUS|MANDIBLE|MAXILLA|ORBIT|LUMBAR|CERVICAL|KIDNEY|BLADDER"
    r"|(?<![A-Z])(?:HEAD|NECK|NOSE|FACE|JAW|(?:FORE|UPPER)?ARM|HAND|HIP|THIGH|(?:LOWER)?LEG|FOOT|TOE|KUB)S?(?![A-Z])"
)
NOT_FRONTAL = re.compile(
    r"(?<![A-Z])(?:[LR]?LAT|LATERAL|LL|RL|LLD|RLD|DECUB[A-Z]*|AXIAL|OBL[A-Z]*|[LR][LAP]O)(?![A-Z])"
)
FRONTAL = re.compile(r"(?<![A-Z])(?:PA|AP|FRONT(?:AL)?)(?![A-Z])")
# The SNOMED codes of lateral views, old and new, for files that leave out the code's meaning.
LATERAL_CODES = {"R-102CD", "R-10232", "R-10236", "399067008", "399198007", "399173006"}


def tag_text(dataset: pydicom.Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def coded_view(dataset: pydicom.Dataset) -> str:
    for code in dataset.get("ViewCodeSequence") or ():
        return "LATERAL" if tag_text(code, "CodeValue") in LATERAL_CODES else tag_text(code, "CodeMeaning").upper()
    return ""


def find_misfit(dataset: pydicom.Dataset) -> str | None:
    """No tag's value is quoted: a site may have typed anything there, and the phrase ends up in logs."""
    if (modality := tag_text(dataset, "Modality").upper()) and modality not in RADIOGRAPHS:
        return "its tag Modality shows that it is not a radiograph"
    regions = " ".join(tag_text(code, "CodeMeaning") for code in dataset.get("AnatomicRegionSequence") or ())
    for tag, part in (("BodyPartExamined", tag_text(dataset, "BodyPartExamined")), ("AnatomicRegionSequence", regions)):
        if OTHER_BODY_PARTS.search(part.upper()) and not CHEST_WORDS.search(part.upper()):
            return f"its tag {tag} names another body part than the chest"
    for tag, view in (("ViewPosition", tag_text(dataset, "ViewPosition")), ("ViewCodeSequence", coded_view(dataset))):
        if NOT_FRONTAL.search(view.upper()):
            return f"its tag {tag} shows a lateral or other non-frontal view"
    if tag_text(dataset, "ViewPosition") or coded_view(dataset):
        return None
    # A series may be named for the whole examination, as in "PA and lateral".
    series = tag_text(dataset, "SeriesDescription").upper()
    if NOT_FRONTAL.search(series) and not FRONTAL.search(series):
        return "its tag SeriesDescription shows a lateral or other non-frontal view"
    if any(str(direction)[:1] in ("A", "P") for direction in dataset.get("PatientOrientation") or ()):
        return "its tag PatientOrientation shows a lateral or other non-frontal view"
    return None
