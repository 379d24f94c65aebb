from mrid.params.loading import parse_yaml


def test_both_parsers_read_yaml_as_dvc_writes_it():
    """The colons of the second text are too much for the parser in C."""
    assert parse_yaml("[1e-06, no, 010]") == [1e-6, "no", 10]
    assert parse_yaml("[1e-06, no, 010, http://localhost:80]") == [1e-6, "no", 10, "http://localhost:80"]
