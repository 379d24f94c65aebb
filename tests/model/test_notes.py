import torch

from mrid.model.extensions.notes import Notes
from mrid.model.inputs import NO_CONTEXT, ClinicalContext
from tests import plain
from tests.tiny import TOKENS, tiny_bundle

CONTEXTS = [ClinicalContext(prior_report="Edema is improved."), NO_CONTEXT, ClinicalContext(indication="Pneumonia")]


def test_each_study_sums_up_its_own_context():
    bundle, visual = tiny_bundle(prior_report=True, indication=True, context_tokens=5), torch.randn(3, TOKENS, 24)
    network, tokenizer, reader = bundle.network, bundle.tokenizer, bundle.network.extensions.notes
    found = network.decoder_inputs(visual, {"notes": Notes.of(CONTEXTS, tokenizer, 20)}).tokens
    assert torch.equal(found[:, :TOKENS], visual)

    report, asked = (tokenizer.encode(text).ids for text in ("Edema is improved.", "Pneumonia"))
    for row, pieces in ((0, [tokenizer.end, *report]), (2, [*asked, tokenizer.end])):
        words = plain.text(network, torch.tensor([tokenizer.cls_id, *pieces, tokenizer.end]))
        answers = plain.feed_forward(
            reader.feed_forward, plain.cross_attention(reader.text_attention, reader.queries, words)
        )
        torch.testing.assert_close(found[row, TOKENS:], plain.standardised(answers))
    assert torch.equal(found[1], network.decoder_inputs(visual, {"notes": None}).tokens[1])


def test_long_texts_share_the_room_that_a_report_has():
    tokenizer = tiny_bundle().tokenizer
    context = Notes.of([ClinicalContext(prior_report="edema " * 99, indication="pneumonia " * 99)], tokenizer, 20)
    assert len(context.texts.ids) == 22
    assert tokenizer.decode(context.texts.ids.tolist()).lower().split() == ["pneumonia"] * 5 + ["edema"] * 14
    assert Notes.of([ClinicalContext(days=3.0)], tokenizer, 20) is None
