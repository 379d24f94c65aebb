"""The released weights cannot be shipped, so these checkpoints have their layout and random heads."""

import shutil

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from mrid.errors import MridError
from mrid.evaluation import chexbert
from mrid.evaluation.bootstrap import Bootstrap, estimates
from mrid.evaluation.chexbert import CheXbert
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.metrics import report_draws
from mrid.evaluation.scorer import Scorer, headline
from mrid.params.schema import CHEXBERT_BASE, EvaluateParams

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "mild", "edema", "effusion", "."]
HEADS = """enlarged_cardiomediastinum cardiomegaly lung_opacity lung_lesion edema consolidation pneumonia atelectasis
pneumothorax pleural_effusion pleural_other fracture support_devices no_finding"""
CLASSES = {1: "positive", 2: "negative", 3: "uncertain"}


def released_weights(bert):
    weights = {f"module.bert.{key}": value for key, value in bert.state_dict().items()}
    for head in range(14):
        layer = torch.nn.Linear(bert.config.hidden_size, 2 if head == 13 else 4)
        weights |= {f"module.linear_heads.{head}.{key}": value for key, value in layer.state_dict().items()}
    return weights


def save(weights, path):
    """As torch 1.4 wrote it: before the zip format, and with the optimiser."""
    optimiser = torch.optim.Adam([torch.zeros(1, requires_grad=True)]).state_dict()
    saved = {"epoch": 3, "model_state_dict": weights, "optimizer_state_dict": optimiser}
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    return str(path)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A narrow BERT, its checkpoint's weights, and a folder with that checkpoint and `bert/`."""
    folder = tmp_path_factory.mktemp("chexbert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    bert = BertModel(BertConfig(vocab_size=len(WORDS), initializer_range=0.5, **sizes)).eval()
    bert.config.save_pretrained(folder / "bert")
    (folder / "bert/vocab.txt").write_text("\n".join(WORDS))
    weights = released_weights(bert)
    save(weights, folder / "chexbert.pth")
    return bert, weights, folder


def test_batched_labels_equal_a_plain_reading_of_each_report(small):
    bert, weights, folder = small
    reports = {"No\r\n  EDEMA.": [5, 7, 9], "": [], "mild effusion " * 400: [6, 8] * 255, "zebra": [1]}
    expected = []
    for ids in reports.values():
        first = bert(torch.tensor([[2, *ids, 3]])).last_hidden_state[0, 0]
        heads = (f"module.linear_heads.{head}" for head in range(14))
        classes = [int((weights[f"{head}.weight"] @ first + weights[f"{head}.bias"]).argmax()) for head in heads]
        expected.append({name: CLASSES[index] for name, index in zip(HEADS.split(), classes, strict=True) if index})
    assert len(set(map(str, expected))) == len(reports)
    assert CheXbert(str(folder), str(folder / "bert")).findings(list(reports) * 2) == expected * 2


def test_position_ids_alone_are_forgiven(small, tmp_path):
    _, weights, folder = small
    path = save(weights | {"module.bert.embeddings.position_ids": torch.arange(512)[None]}, tmp_path / "old.pth")
    with_key, without = (CheXbert(name, str(folder / "bert")) for name in (path, str(folder)))
    assert with_key.findings(["edema"]) == without.findings(["edema"])
    assert with_key.name != without.name


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: {f"model.{key}": value for key, value in weights.items()}, "missing .* unexpected"),
        (lambda weights: {key: value for key, value in weights.items() if "pooler" not in key}, "2 missing"),
        (lambda weights: weights | {"module.bert.embeddings.token_type_ids": torch.zeros(1)}, "1 unexpected"),
        (lambda weights: weights | {"module.linear_heads.13.bias": torch.zeros(4)}, "1 of the wrong shape"),
        (lambda weights: None, "no weights in model_state_dict"),
        (lambda weights: weights | {"code": shutil.which}, "more than plain weights"),
    ],
)
def test_any_other_layout_is_an_error(small, tmp_path, damage, message):
    _, weights, folder = small
    with pytest.raises(MridError, match=message):
        CheXbert(save(damage(weights), tmp_path / "other.pth"), str(folder / "bert"))


@pytest.mark.parametrize(("name", "message"), [("cut.pth", "is damaged"), ("absent.pth", "no CheXbert checkpoint")])
def test_a_configured_chexbert_that_fails_never_falls_back_to_rules(small, tmp_path, name, message):
    (tmp_path / "cut.pth").write_bytes((small[2] / "chexbert.pth").read_bytes()[:-100])
    with pytest.raises(MridError, match=message):
        Scorer.from_params(EvaluateParams(chexbert=name, meteor=False), root=tmp_path)


def test_a_hub_id_names_the_repository_that_holds_the_file(small, monkeypatch):
    folder = small[2]
    hub = {("StanfordAIMI/RRG_scorers", "chexbert.pth"): folder / "chexbert.pth"}
    monkeypatch.setattr(chexbert, "hf_hub_download", lambda *key: hub[key])
    base = str(folder / "bert")
    assert CheXbert("StanfordAIMI/RRG_scorers", base).name == CheXbert(str(folder), base).name
    with pytest.raises(MridError, match="could not be downloaded"):
        CheXbert("nobody/nothing", base)


def test_results_name_chexbert_and_paths_start_at_the_project(small):
    params = EvaluateParams(chexbert="chexbert.pth", chexbert_base="bert", meteor=False)
    scorer = Scorer.from_params(params, root=small[2])
    statistics = scorer.measure({"model": [("Mild edema.", "Mild edema.")]})["model"]
    values = headline(estimates(report_draws(Bootstrap().totals(statistics, ["p"]))))
    assert values["ce"]["f1"] == 1
    assert "ce_rules" not in values
    assert scorer.labelers.names["findings"].startswith("CheXbert (sha256 ")


@pytest.mark.slow
def test_labels_and_scores_equal_f1chexberts_at_full_size(tmp_path, monkeypatch, awkward_pairs):
    theirs = pytest.importorskip("f1chexbert.f1chexbert", reason="pip install --no-deps f1chexbert appdirs")
    torch.manual_seed(0)
    path = save(released_weights(BertModel.from_pretrained(CHEXBERT_BASE)), tmp_path / "chexbert.pth")
    monkeypatch.setattr(theirs, "CACHE_DIR", str(tmp_path))
    # It asks for BERT by a name without an owner, and calls a method that transformers 5 has dropped.
    tokenizer, config = BertTokenizer.from_pretrained(CHEXBERT_BASE), BertConfig.from_pretrained(CHEXBERT_BASE)
    tokenizer.encode_plus = lambda pieces: {"input_ids": tokenizer.convert_tokens_to_ids(["[CLS]", *pieces, "[SEP]"])}
    monkeypatch.setattr(theirs.BertTokenizer, "from_pretrained", lambda _: tokenizer)
    monkeypatch.setattr(theirs.AutoConfig, "from_pretrained", lambda _: config)
    reference = theirs.F1CheXbert(device="cpu")
    pairs = [*awkward_pairs, ("The effusion is larger. " * 150, "No effusion.")]
    reports = [report for pair in pairs for report in pair]
    expected = [reference.get_label(report, mode="classification") for report in reports]
    monkeypatch.undo()

    ours = CheXbert(path, device="cpu")
    names = [name.lower().replace(" ", "_") for name in reference.target_names]
    codes = {None: "", "positive": 1, "negative": 0, "uncertain": -1}
    assert len(set(map(str, expected))) > len(reports) / 2
    assert [[codes[found.get(name)] for name in names] for found in ours.findings(reports)] == expected

    statistics = Scorer(Labelers(ours)).measure({"model": pairs})["model"]
    scored = report_draws(Bootstrap().totals(statistics, ["p"] * len(pairs)))
    binary = np.array([reference.get_label(report) for report in reports])
    for columns in (np.arange(14), reference.target_names_5_index):
        table = theirs.classification_report(binary[::2, columns], binary[1::2, columns], output_dict=True)
        for average in ("micro", "macro"):
            key = f"ce.uncertain_positive.{len(columns)}.{average}.f1"
            assert scored[key][0] == pytest.approx(table[f"{average} avg"]["f1-score"])
