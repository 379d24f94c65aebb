import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from mrid.errors import MridError
from mrid.files import read_json
from mrid.reversal.llm import check_endpoint, invert_all, inverter, questions
from mrid.reversal.llm.server import connect
from mrid.reversal.verify import Inversion
from mrid.workspace import Workspace
from tests.projects import run_stages
from tests.settings import all_params, reversal_params

LEFT, RIGHT = "The left effusion has increased.", "The right effusion has increased."
APPROVED = Inversion("The left effusion has decreased.", True)


def many(count):
    return [f"Nodule {number} has increased." for number in range(count)]


@pytest.fixture
def run(fake, tmp_path):
    return lambda sentences=(LEFT,), **changes: invert_all(sentences, fake.params(**changes), tmp_path / "llm")


@pytest.fixture
def run_beside_an_answer(fake, run):
    """What becomes of LEFT in a run that goes on, because the model answers another sentence."""

    def run_both(behave, **changes):
        fake.behave = lambda data: behave(data) if data["sentence"] == LEFT else fake.answer(data)
        return run([LEFT, RIGHT], **changes)[LEFT]

    return run_both


@pytest.fixture
def run_stage(fake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    Workspace.pairs.parent.mkdir()
    pairs = {"study_id": ["1", "2", "3"], "prior_study_id": "0", "split": ["train", "train", "test"]}
    texts = ["Bilateral effusions.", f"{LEFT} {RIGHT}", LEFT, "The edema has increased."]
    pd.DataFrame(pairs).to_parquet(Workspace.pairs)
    pd.DataFrame({"study_id": ["0", "1", "2", "3"], "text": texts}).to_parquet(Workspace.reports)
    return lambda: run_stages("reverse", all_params(reversal=fake.params()))


def test_a_model_that_approves_everything_gets_no_wrong_side_through(fake, run_stage):
    fake.behave = lambda data: fake.answer({**data, "sentence": LEFT})
    run_stage()
    audit = pd.read_parquet(Workspace.reversal_audit).fillna({"reason": ""})
    assert audit.loc[:, "sentence":"reason"].drop_duplicates().to_numpy().tolist() == [
        [LEFT, APPROVED.text, True, True, ""],
        [RIGHT, APPROVED.text, True, False, "check_side"],
    ]
    assert pd.read_parquet(Workspace.reversed)["accepted"].tolist() == [False, True]
    assert {data["sentence"] for data in fake.asked} == {LEFT, RIGHT}


def test_a_sentence_that_always_runs_out_of_tokens_is_rejected_and_counted(fake, run_stage):
    fake.behave = lambda data: fake.says(None, "length") if data["sentence"] == RIGHT else fake.answer(data)
    run_stage()
    summary = read_json(Workspace.reversal_summary)
    assert (summary["accepted"], summary["sentences"]["rejected"]) == (1, {"token_budget": 1})
    assert [body["seed"] for body in fake.bodies if RIGHT in body["messages"][1]["content"]] == [0, 1, 2]


def test_an_outage_writes_no_output(fake, run_stage):
    fake.behave = lambda data: fake.fails(503) if data["sentence"] == RIGHT else fake.answer(data)
    with pytest.raises(MridError, match="HTTP 503"):
        run_stage()
    assert not Workspace.reversed.exists() and not Workspace.reversal_summary.exists()


def test_the_models_own_verdict_counts(fake, run):
    fake.behave = lambda data: fake.says('{"consistent": false}') if "inversion" in data else fake.answer(data)
    assert run() == {LEFT: Inversion(APPROVED.text, False, "llm_rejected")}


@pytest.mark.parametrize(
    ("before", "field"),
    [("", "reasoning"), ("", "reasoning_content"), ("<think>{}</think>\n\n", None), ("{}\n</think>", None)],
)
def test_thoughts_are_never_taken_for_the_answer(fake, run, before, field):
    thought = 'Perhaps {"inversion": "More edema.", "consistent": false}?'
    fields = {field: thought} if field else {}
    fake.behave = lambda data: fake.says(before.format(thought) + fake.right_answer(data), **fields)
    assert run() == {LEFT: APPROVED}


@pytest.mark.parametrize(
    ("content", "ending", "failure"),
    [
        (None, "length", "token_budget"),
        ('I lean to {"consistent": true} but', "length", "token_budget"),
        ('<think>I lean to {"consistent": true}', "stop", "empty_answer"),
        ("Hard to say.", "stop", "unreadable_answer"),
        ('{"consistent": true}', "content_filter", "interrupted_answer"),
        ('{"consistent": true}', None, "interrupted_answer"),
    ],
)
def test_an_unfinished_verdict_is_no_verdict(fake, run_beside_an_answer, content, ending, failure):
    found = run_beside_an_answer(lambda data: fake.says(content, ending) if "inversion" in data else fake.answer(data))
    assert found == Inversion(APPROVED.text, None, failure)


def test_half_a_sentence_from_a_content_filter_is_no_answer_and_is_not_cached(fake, run_beside_an_answer):
    found = run_beside_an_answer(lambda _: fake.says("The left effusion has", "content_filter"))
    assert found == Inversion(None, failure="interrupted_answer")
    assert run_beside_an_answer(fake.answer) == APPROVED


# The first passes for an inversion, and only its verdict is unreadable.
UNREADABLE = ["I am sorry, but I cannot help with that.", '{"answer": 1}']


@pytest.mark.parametrize("reply", UNREADABLE)
def test_unreadable_answers_stop_the_stage_and_a_mended_server_is_asked_again(fake, run_stage, reply):
    fake.behave = lambda _: fake.says(reply)
    with pytest.raises(MridError, match=r"no answer for 2 of 2 sentences.*could not be read"):
        run_stage()
    assert not Workspace.reversed.exists()
    fake.behave = fake.answer
    run_stage()
    assert pd.read_parquet(Workspace.reversed)["accepted"].all()


def test_an_unreadable_verdict_is_asked_again_even_of_the_same_inversion(fake, run_beside_an_answer):
    run_beside_an_answer(lambda data: fake.says("Hard to say.") if "inversion" in data else fake.answer(data))
    assert run_beside_an_answer(fake.answer) == APPROVED


def test_thinking_is_turned_off_under_both_names(fake, run):
    run(thinking=False)
    assert fake.bodies[0]["chat_template_kwargs"] == {"thinking_mode": "off", "enable_thinking": False}


@pytest.mark.parametrize("trouble", [429, 500, "slow", "cut_off"])
def test_passing_trouble_is_retried(fake, run, trouble):
    def behave(data):
        if len(fake.asked) > 1:
            return fake.answer(data)
        if trouble == "slow":
            fake.closing.wait()
        return fake.fails(trouble) if isinstance(trouble, int) else fake.says(None, "length")

    fake.behave = behave
    assert run(retries=2, timeout_seconds=2 if trouble == "slow" else 60) == {LEFT: APPROVED}


@pytest.mark.parametrize(
    ("status", "fix"), [(429, "concurrency"), (500, "restart"), (401, "MRID_LLM_API_KEY"), (404, "reversal.model")]
)
def test_lasting_trouble_stops_the_run_without_quoting_a_report(fake, run, status, fix):
    fake.behave = lambda data: fake.fails(status, data["sentence"])
    with pytest.raises(MridError, match=fix) as error:
        run(retries=1)
    assert "effusion" not in str(error.value)


def test_a_silent_server_stops_the_run(fake, run):
    fake.behave = lambda data: fake.closing.wait() and fake.answer(data)
    with pytest.raises(MridError, match="timeout_seconds"):
        run(timeout_seconds=0.05)


@pytest.mark.parametrize(
    "body", ["<html>", "{}", '{"choices": []}', '{"choices": [{"message": {}, "finish_reason": "abort"}]}']
)
def test_a_reply_that_is_no_completion_stops_the_run(fake, run, body):
    fake.behave = lambda _: (200, {}, body)
    with pytest.raises(MridError, match="The LLM server"):
        run()


@pytest.mark.parametrize(
    ("ending", "fix"), [("length", "max_tokens"), ("stop", "reasoning parser"), ("content_filter", "content filter")]
)
def test_a_pilot_without_answers_stops_the_run(fake, run, monkeypatch, ending, fix):
    monkeypatch.setattr(inverter, "PILOT_SENTENCES", 12)
    fake.behave = lambda _: fake.says(None, ending)
    with pytest.raises(MridError, match=fix):
        run(many(30))
    assert len({data["sentence"] for data in fake.asked}) == 12


def test_the_pilot_tells_the_yield_and_the_time_left(fake, run, capsys):
    assert len(run(many(205) * 2)) == 205
    assert len(fake.asked) == 2 * 205
    said = capsys.readouterr().err
    assert "Pilot: 200 of 200 inversions accepted" in said and "The other 5 sentences will take about" in said
    assert "Nodule" not in said


def test_requests_are_concurrent(fake, run):
    together = threading.Barrier(4, timeout=30)
    fake.behave = lambda data: (together.wait(), fake.answer(data))[1]
    assert all(one.llm_verdict for one in run(many(4), concurrency=4).values())


def test_a_rerun_asks_only_what_is_missing(fake, run):
    fake.behave = lambda data: fake.answer(data) if len(fake.asked) <= 5 else fake.fails(500)
    with pytest.raises(MridError, match="a rerun continues"):
        run(many(3), concurrency=1)
    fake.behave, fake.asked = fake.answer, []
    finished = run(many(3))
    assert len(fake.asked) == 1
    assert run(many(3), concurrency=2, max_tokens=9000) == finished
    assert len(fake.asked) == 1


def test_another_model_sampling_or_prompt_is_asked_afresh(fake, run, monkeypatch):
    for change in ({}, {"model": "other"}, {"temperature": 0}, {"thinking": False}):
        run(**change)
    assert len(fake.asked) == 8
    monkeypatch.setattr(questions, "_VERIFY", "Is it right?")
    run()
    assert len(fake.asked) == 9


def digest(fake, tmp_path):
    with connect(fake.params(), tmp_path / "llm") as served:
        return served.digest


def test_other_weights_under_the_same_name_are_asked_afresh(fake, run, tmp_path, monkeypatch):
    seen = []
    for fake.weights in ("/weights/first", "/weights/second", "/weights/first", "/weights/second"):
        run()
        seen.append((len(fake.asked), digest(fake, tmp_path)))
    assert [asked for asked, _ in seen] == [2, 4, 4, 4] and seen[0][1] == seen[2][1] != seen[1][1]

    monkeypatch.setattr(fake, "verify_request", lambda *_: False)  # The server is stopped to free its GPU.
    assert digest(fake, tmp_path) == seen[-1][1]
    assert run() == {LEFT: APPROVED}
    with pytest.raises(MridError, match="cannot be reached"):
        run([RIGHT])


def test_so_are_weights_that_were_overwritten_where_they_lie(fake, run, tmp_path):
    fake.weights, asked = str(tmp_path), []
    for weights in ("first", "first", "other", "first"):
        (tmp_path / "model.safetensors").write_text(weights)
        run()
        asked.append(len(fake.asked))
    assert asked == [2, 2, 4, 4]


@pytest.mark.parametrize("stranger", [{"weights": None}, {"models": []}, {"models": ["another-model"]}])
def test_a_server_that_does_not_list_the_model_counts_as_down_and_is_sent_nothing(fake, run, tmp_path, stranger):
    run()
    before = digest(fake, tmp_path)
    vars(fake).update(stranger, asked=[])
    assert digest(fake, tmp_path) == before and run() == {LEFT: APPROVED}
    for ask in (lambda: run([RIGHT]), lambda: check_endpoint(fake.params())):
        with pytest.raises(MridError, match="does not list baichuan"):
            ask()
    assert fake.asked == []


def test_ollamas_default_tag_is_the_same_model(fake, run):
    fake.models = ["qwen3:latest"]
    assert run(model="qwen3") == {LEFT: APPROVED}


def test_a_cache_of_format_1_is_kept_whole(fake, run, tmp_path):
    (tmp_path / "llm").mkdir()
    shutil.copy(Path(__file__).parents[2] / "fixtures/format_1/answers.sqlite", tmp_path / "llm")
    assert run() == {LEFT: APPROVED} and fake.asked == []


def test_nothing_that_is_set_for_openai_is_sent(fake, run, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-other-work")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: for-other-work")
    run()
    assert len(fake.headers_seen) == 3 and "for-other-work" not in "".join(fake.headers_seen)
    assert os.environ["OPENAI_ORG_ID"] == "for-other-work"


def test_an_exhausted_sentence_is_asked_again_only_with_a_larger_budget(fake, run_beside_an_answer):
    exhausted = run_beside_an_answer(lambda _: fake.says(None, "length"), max_tokens=50)
    assert run_beside_an_answer(fake.answer, max_tokens=50) == exhausted == Inversion(None, failure="token_budget")
    assert run_beside_an_answer(fake.answer, max_tokens=51) == APPROVED


def test_a_newer_or_damaged_cache_is_refused(run, tmp_path):
    run()
    file = tmp_path / "llm/answers.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(MridError, match="format 99"):
        run()
    file.write_text("not a database" * 100)
    with pytest.raises(MridError, match="damaged"):
        run()


@pytest.mark.parametrize("allow_remote", [False, True])
def test_no_variable_sends_reports_elsewhere(run, start_fake, monkeypatch, allow_remote):
    other = start_fake()
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, other.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert run(allow_remote=allow_remote) == {LEFT: APPROVED}
    assert other.asked == []


def test_reports_follow_no_redirect(fake, run, start_fake):
    other = start_fake()
    fake.behave = lambda _: (307, {"Location": f"{other.url}/v1/chat/completions"}, "")
    with pytest.raises(MridError, match="redirects"):
        run(allow_remote=True)
    assert other.asked == []


def test_a_remote_address_is_refused_before_a_client_exists(tmp_path, monkeypatch):
    monkeypatch.setattr("openai.OpenAI", None)
    params = reversal_params(backend="llm", base_url="http://gpu.invalid/v1")
    with pytest.raises(MridError, match="allow_remote"):
        invert_all([LEFT], params, tmp_path)
    with pytest.raises(MridError, match="allow_remote"):
        check_endpoint(params)


def test_the_key_is_sent_and_never_written(fake, run_stage, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MRID_LLM_API_KEY", "made-up-key")
    run_stage()
    assert fake.authorization == "Bearer made-up-key"
    assert not any(b"made-up-key" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "made-up-key" not in capsys.readouterr().err


def test_the_check_asks_both_questions_once(fake):
    check_endpoint(fake.params())
    assert [list(data) for data in fake.asked] == [["sentence"], ["sentence", "inversion"]]


@pytest.mark.parametrize("reply", UNREADABLE)
def test_the_check_fails_on_an_unreadable_answer(fake, reply):
    fake.behave = lambda _: fake.says(reply)
    with pytest.raises(MridError, match="could not be read"):
        check_endpoint(fake.params())


@pytest.mark.parametrize(
    ("before", "fields", "thinking", "said"),
    [
        ("", {"reasoning": "Turn it round."}, True, "answers. Thoughts came back."),
        ("", {"reasoning_content": "Turn it round."}, False, "Thoughts came back, although"),
        ("Turn it round.</think>", {}, True, "answers. Thoughts came back."),
        ("<think>\n</think>", {"reasoning": "\n"}, True, "--reasoning-parser"),
        ("", {"reasoning": None}, False, "No thoughts came back, as"),
    ],
)
def test_the_check_and_the_pilot_say_whether_thoughts_came_back(fake, run, capsys, before, fields, thinking, said):
    fake.behave = lambda data: fake.says(before + fake.right_answer(data), **fields)
    assert said in check_endpoint(fake.params(thinking=thinking))
    run(thinking=thinking)
    assert said.removeprefix("answers. ") in capsys.readouterr().err


def test_the_check_quotes_the_server_without_the_key(fake, monkeypatch):
    monkeypatch.setenv("MRID_LLM_API_KEY", "made-up-key")
    fake.behave = lambda _: fake.fails(404, "no such model for made-up-key")
    with pytest.raises(MridError, match=r"no such model for \*\*\*"):
        check_endpoint(fake.params())


def test_the_check_finds_a_budget_that_is_too_small(fake):
    fake.behave = lambda _: fake.says(None, "length")
    with pytest.raises(MridError, match="max_tokens"):
        check_endpoint(fake.params())


def test_the_check_finds_a_server_that_hangs_up(fake, monkeypatch):
    monkeypatch.setattr(fake, "verify_request", lambda *_: False)
    with pytest.raises(MridError, match="cannot be reached"):
        check_endpoint(fake.params())
