"""`mrid check`."""

from mrid.cli.project import open_project
from mrid.errors import MridError


def check() -> None:
    """Check the data, weights, Java, LLM endpoint, device and disk, and list every problem with its fix."""
    from mrid.project import paths
    from mrid.project.checks import Checks, run_checks
    from mrid.project.dvc_locks import mend_locks

    params, problems = open_project(), 0
    mend_locks(paths.project_root())
    for outcome in run_checks(Checks(params, paths.project_root()).all()):
        message = outcome.message.replace("\n", "\n" + " " * 24)
        print(f"{'ok' if outcome.ok else 'PROBLEM':<9}{outcome.subject:<15}{message}", flush=True)
        problems += not outcome.ok
    if problems:
        raise MridError(f"{problems} of the checks failed. Each says above what to do.")
