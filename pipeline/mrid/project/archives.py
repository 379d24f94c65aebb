"""Reading a download's zips through. One that was resumed badly lists all its members, and fails on a few."""

from mrid.console import track
from mrid.sources.mimic.report_files import open_zip
from mrid.sources.source import Problems, Source


def check_archives(source: Source) -> None:
    """Raise a MridError that names each zip with a member that fails its checksum."""
    zips = [source.reports.location] if source.reports.location and source.reports.location.is_file() else []
    if source.chest_imagenome and source.chest_imagenome.suffix == ".zip":
        zips.append(source.chest_imagenome)
    problems = Problems()
    for path in zips:
        with problems.collect(), open_zip(path) as archive:
            members = archive.infolist()
            for member in track(members, f"Checking {path.name}", len(members)):
                archive.read(member)
    problems.raise_any()
