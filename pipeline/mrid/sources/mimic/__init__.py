"""MIMIC-CXR-JPG, its reports, and the two sets of progression labels that go with it."""
