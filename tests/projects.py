"""Running commands in a project, as a user would."""

import gc
import os
import re
import shlex
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import pytest

from mrid.params.loading import load_params
from mrid.project import runner
from mrid.project.stages import STAGES
from mrid.training.start_from import with_parent
from mrid.workspace import Workspace

ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "HF_HUB_OFFLINE": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "OMP_NUM_THREADS": "1",
}
STAGE_COMMAND = ["python", "-m", "mrid.stage"]
SLOW_TO_IMPORT = """
mrid.cli.app mrid.findings.encoder mrid.training.finetuning mrid.project.evaluate mrid.reversal.llm mrid.sources.load
mrid.inference.figure transformers.models.resnet.modeling_resnet sklearn.feature_extraction.text torch._dynamo
dvc.cli.parser dvc.repo.experiments.run dvc.repo.experiments.queue.celery dvc.repo.reproduce dvc.repo.index
dvc.utils.hydra dvc_data.index hydra networkx scmrepo.git.backend.pygit2 scmrepo.git.backend.dulwich dulwich.porcelain
"""
ALWAYS = [name for name, stage in STAGES.items() if stage.always_runs]


def run(folder, command, succeeds=True, afresh=False):
    """Starting Python takes longer than most commands' work. So unless `afresh`, ours and DVC's run in a fork."""
    words = shlex.split(command)
    with tempfile.TemporaryFile("w+") as output:
        if not afresh and (entry := _entry_point(words)):
            _import_slow_libraries()
            status = forked(entry, folder, ENVIRONMENT, output.fileno())
        else:
            options = {"stdout": output, "stderr": output, "timeout": 3600}
            status = subprocess.run(words, cwd=folder, env=ENVIRONMENT, **options).returncode
        output.seek(0)
        printed = output.read()
    assert (status == 0) == succeeds, printed
    return printed


def stages_run(output):
    return re.findall(r"Running stage '(\w+)'", output)


def run_stages(names, params=None, folder=Path()):
    """In this process, and with no fingerprints. `names` are separated by spaces."""
    workspace = Workspace(folder)
    params = with_parent(params or load_params(workspace.params), workspace)
    with pytest.MonkeyPatch.context() as patched:
        # Forking this large process would take longer than decoding a few films.
        patched.setattr("mrid.images.pack.ProcessPoolExecutor", lambda workers, **_: ThreadPoolExecutor(workers))
        for name in names.split():
            runner.run(STAGES[name], params, workspace)
    return params


def stages_from(first, last):
    names = list(STAGES)
    return " ".join(names[names.index(first) : names.index(last) + 1])


def _entry_point(words):
    if words[:3] == STAGE_COMMAND:
        return partial(_stage, words[3:])
    return {"mrid": partial(_mrid, words), "dvc": partial(_dvc, words[1:])}.get(words[0])


def _stage(arguments):
    from mrid.errors import exit_on_error
    from mrid.stage import main

    with exit_on_error():
        main(*arguments)


def _mrid(words):
    from mrid.cli.app import main

    sys.argv = words
    main()


def _dvc(arguments):
    import dvc.cli
    import dvc.logger
    import dvc.stage.run

    def run_command(executable, command, afresh=dvc.stage.run._run, **options):
        if not (entry := _entry_point(shlex.split(command))):
            afresh(executable, command, **options)
        elif status := forked(entry, options["cwd"], options["env"], 1):
            raise dvc.stage.run.StageCmdFailedError(command, status)

    dvc.stage.run._run = run_command
    dvc.logger.setup()
    sys.argv = ["dvc", *arguments]  # DVC reads these too, and would find pytest's
    return dvc.cli.main(arguments)


@cache
def _import_slow_libraries():
    for name in SLOW_TO_IMPORT.split():
        import_module(name)
    import_module("mrid.text.labeler").RuleLabeler()  # which compiles the lexicon


def forked(entry, folder, environment=ENVIRONMENT, output=1):
    """The exit status of `entry`, which cannot change this process."""
    sys.stdout.flush()
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        gc.freeze()  # or a collection would copy every page
        os.chdir(folder)
        environment = dict(environment)
        os.environ.clear()
        os.environ.update(environment)
        for number in (1, 2):
            os.dup2(output, number)
        sys.stdout = sys.stderr = os.fdopen(1, "w", buffering=1, closefd=False)
        try:
            status = entry() or 0
        except SystemExit as ended:
            status = ended.code or 0
        if isinstance(status, str):
            print(status)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status if isinstance(status, int) else 1)
