"""What the report's words mean, for a reader who has not read the paper. Each metric explains its own scores."""

from mrid.evaluation.display_names import name_of
from mrid.evaluation.metrics.metric import Score

MACRO_ACCURACY = (
    "How often a finding is rightly called improving, stable or worsening, with each direction and each finding "
    "weighted equally."
)
STATE_TOKENS = (
    "This model has state tokens, which the paper's lacks: its text model is given the findings and directions that "
    "the image encoder predicts."
)
NOT_ZERO_SHOT = "That encoder was trained on directions, so this model has no zero-shot score."
NOT_SCORED = (
    "The scores of findings and changes do not check a finding's lobe or zone, its size or severity, how sure the "
    "report is of it, or a device's kind and position."
)
BASELINE_PHRASES = {
    "best_constant": "the best constant report",
    "copied_prior": "a copy of the prior's report",
    "wrong_prior": "itself with another patient's prior",
    "shuffled": "its own report for another study",
    "guessing": "guessing",
}
BASELINES = {
    "best_constant": "One typical report, given for every study. Of the few that were tried, this one scores best.",
    "constant": "The report with the most typical wording, given for every study.",
    "constant_clinical": "The report with the most typical findings, given for every study.",
    "constant_change": "The report with the most typical changes, given for every study.",
    "copied_prior": "The report of the patient's previous study, as if nothing had happened since.",
    "wrong_prior": "The model itself, given a stranger's film as the prior. A model that compares films then gets "
    "the changes wrong, but not the findings.",
    "shuffled": "The model's report for another study. This hurts a model that looks at the film.",
    "guessing": "What answers that ignore the films would score.",
}
TASKS = {
    "lrrg": "The model sees the current film and its prior. This is longitudinal radiology report generation.",
    "rrg": "The model sees the current film alone, so it cannot see a change. This is radiology report generation.",
    "r2gen": "The films on which other papers score reports from one film.",
    "longitudinal_mimic": "The pairs of films on which other papers score reports that use a prior.",
}
SETTINGS = {
    "zero_shot": 'The report writer completes a sentence such as "edema is", with no further training.',
    "prompted": 'The report writer completes a sentence such as "edema is", given the heads\' directions.',
    "few_shot": "The same, after further training on the direction labels of a small share of the training patients.",
    "supervised": "The same, after further training on all the direction labels.",
    "wrong_prior": "The first row, with a stranger's film as the prior. This should fall towards guessing.",
    "heads": "The image encoder's own answer, with no text.",
    "heads_wrong_prior": "The same, with a stranger's film as the prior. This should fall towards guessing.",
    "swapped": "The first row, with the two films swapped and the label turned round. This should stay as high.",
}
PROBES = {
    "true_prior_stable": "The usual share of stable answers, to set beside the next line.",
    "same_image_stable": "Nothing has changed, so this should be 1.",
    "swapped_flipped": "Improving should become worsening, and the reverse, so this should be 1.",
}
STAGES = {
    "Stage 0": "The image encoder and the text model learn from single films and their reports.",
    "Image encoder": "The network that reads a film learns the findings, sides and directions that the reports state.",
    "Stage 1": "The model learns to relate a pair of films to its report. The image encoder no longer changes.",
    "Stage 2": "The model goes on from stage 1. In the paper's recipe, it now starts to write.",
    "Stage 3": "The model goes on from stage 2. In the paper's recipe, writing now counts most.",
    "Stage 4": "The model goes on from stage 3. In the paper's recipe, it now only writes.",
}
LOSSES = {
    "loss": Score("Total", "The weighted sum of this stage's losses, which training works on."),
    "presence": Score("Presence", "The error in saying which findings are on a film."),
    "side": Score("Side", "The error in saying whether a finding is on the left, the right or both."),
    "direction": Score("Direction", "The error in saying whether a finding improved, stayed the same or worsened."),
    "mrm": Score("Masked report modelling (MRM)", "The error in filling in hidden words of a report, given its films."),
    "midm": Score(
        "Masked image difference modelling (MIDM)",
        "The error in rebuilding the comparison of two films where patches are hidden, given the report.",
    ),
    "irc": Score(
        "Image-report contrast (IRC)",
        "The error in picking the films' own report among others. With a queue, it rises as more others are collected.",
    ),
    "irm": Score(
        "Image-report matching (IRM)", "The error in telling the films' own report from the most similar ones."
    ),
    "rg": Score("Report generation (RG)", "The error in predicting each next word of the report."),
}
REASONS = {
    "ms_cxr_t_patient": "The patient is reserved for the MS-CXR-T test",
    "no_frontal_view": "No film is known to be taken from the front",
    "lateral_or_other_view": "Not taken from the front",
    "unknown_view": "The view is not known",
    "not_downloaded": "Not downloaded",
    "unreadable_image": "The film is missing or damaged",
    "unreadable": "Missing or damaged",
    "contradicted_by_header": "The file's own header rules the film out",
    "header_not_a_frontal_chest": "Its header says that it is not a frontal chest film",
    "header_names_another_patient": "Its header names another patient",
    "no_report": "There is no report",
    "no_findings_or_impression": "The report has neither findings nor an impression",
    "study_has_another_frontal": "Another frontal film of the same study is used",
    "no_text_and_not_a_prior": "Its study has no report text, and is no other study's prior",
    "gap_too_long": "The earlier film is over ten years older",
    "unusable_study_between": "A study with no usable film lies between the two",
    "order_unknown": "Two visits have the same time, so their order is unknown",
    "patient_has_an_undated_study": "The patient has a study with no date",
    "named_prior_unusable": "The study that the manifest names as the prior has no usable film",
    "prior_has_no_text": "The prior has no report to build from",
    "no_change_described": "The report describes no change",
    "contradiction": "The two reports disagree",
    "unread_change": "A sentence may state a change that the rules cannot read",
    "finding_added": "The reversed report would add a finding",
    "finding_lost": "The reversed report would lose a finding",
    "direction_kept": "The reversed report would keep a direction",
    "same_report": "The two reports are the same text",
    "no_rule": "No rule can turn a sentence round",
    "no_finding_named": "A sentence states a change, but not of what",
    "name_unclear": "It is unclear which words name a finding",
    "subject_unclear": "It is unclear which findings share a change",
    "side_unclear": "It is unclear which side has changed",
    "partial_change": "A finding may have come or gone only in part",
    "may_describe_one_film": "A word of change may describe one film",
    "change_in_doubt": "A change may not be real",
    "other_films": "A sentence compares other films than the pair's",
    "changes_conflict": "A sentence gives one finding two changes",
    "llm_declined": "The language model would not turn a sentence round",
    "llm_rejected": "The language model rejected its own sentence",
    "token_budget": "The language model's answer was too long",
    "empty_answer": "The language model's answer was empty",
    "interrupted_answer": "The language model's answer was interrupted",
    "unreadable_answer": "The language model's answer could not be read",
    "check_direction": "A rewritten sentence kept its direction",
    "check_side": "A rewritten sentence changed a side",
    "check_finding": "A rewritten sentence changed a finding",
    "check_negation": "A rewritten sentence changed a negation",
    "check_doubt": "A rewritten sentence lost a doubt",
    "check_other_film": "A rewritten sentence still described the other film",
    "check_added_words": "A rewritten sentence gained words",
}
TERMS = {
    "Study": "One visit: a film, which is an image such as an X-ray, and its report.",
    "Prior": "The film of the same patient's previous study.",
    "Finding": "Something that a report says is on a film, such as edema.",
    "Direction": "How a finding changed since the prior. New counts as worsening, and resolved as improving.",
    "Reference": "The report that came with the data, which is taken as the truth.",
    "Cohort": "The studies that are used.",
    "Split": "A share of the patients. The model learns from the training split, choices are made on the validation "
    "split (val), and the test split is kept for the final figures.",
    "Baseline, or control": "A way to answer without reading the films properly, which a useful model must beat.",
    "95% interval": "The range in which a score would probably lie with other patients like these. It comes from a "
    "bootstrap: the patients are drawn again at random, many times, and the middle 95% of the scores is kept.",
    "Paired difference": "Two scores subtracted on the same draws of patients. If its interval leaves out zero, the "
    "choice of patients is unlikely to explain it.",
    "Seed": "The number that fixes the random choices in training. Another seed gives another model.",
    "Precision, recall, F1": "Precision is the share of the model's statements that are true. Recall is the share of "
    "the true statements that it makes. F1 is their harmonic mean, so it is high only if both are.",
    "Micro, macro, example": "Three averages: over all statements pooled, over findings, and over reports.",
    "Labeler": "A program that reads findings and directions in a report. The rule labeler is this project's own. "
    "CheXbert is the neural one that papers use, and only its scores compare with theirs.",
    "CE": "Clinical efficacy: whether two reports name the same findings.",
    "BLEU, METEOR, ROUGE-L": "Three scores of shared wording: bilingual evaluation understudy; metric for evaluation "
    "of translation with explicit ordering; and recall-oriented understudy for gisting evaluation, by longest common "
    "subsequence. None knows whether a report is right. The package pycocoevalcap computes them.",
    "TEM": "Temporal entity matching: whether two reports use the same words of change.",
    "AUROC, ROC-AUC": "The area under the receiver operating characteristic curve. Guessing scores 0.5, and a perfect "
    "ranking 1.",
    "Image encoder": "The network that turns a film into numbers.",
    "Finding heads": "The image encoder's outputs: a probability, a side and a direction for each finding. Together "
    "these are the finding's state.",
    "State tokens": "Those states, handed to the decoder beside the films. They are not in the paper.",
    "Decoder": "The network that writes the report.",
    "RRG, LRRG": "Radiology report generation from one film, and its longitudinal form, from a film and its prior.",
    "MRID": "The method that this software implements. The paper is the one that describes it.",
    "R2Gen, RECAP, Libra": "Published models whose ways of scoring are followed here. R2Gen replaces rare words in its "
    "references with the mark <unk>, and this run does not.",
    "Manifest": "A table that lists your own films and reports.",
    "MIMIC-CXR, Open-i, CheXpert Plus, ReXGradient, PadChest-GR": "Public collections of chest X-rays with reports. "
    "Longitudinal-MIMIC is a set of pairs from the first.",
    "NIH ChestX-ray14, TAIX-Ray": "Public collections of chest X-rays with labels, but no reports.",
    "MS-CXR-T, Chest ImaGenome": "Public direction labels for pairs of films in MIMIC-CXR.",
}


def loss_of(column: str) -> Score:
    return LOSSES.get(column, Score(name_of(column), "A value that one of this project's plugins logs."))


def reason_of(key: str) -> str:
    return REASONS.get(key, name_of(key))
