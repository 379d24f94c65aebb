# data/code/<stage> fingerprints the code that a stage runs, so editing code reruns just the stages that use it.
# Of what DVC stores, only models/ goes to a remote. The rest is patient data, or of no use without it.
stages:
  code:
    cmd: python -m mrid.stage code
    always_changed: true
    outs:
      - data/code: {push: false}
      # The values that model.start_from puts in place of those in params.yaml.
      - reports/inherited.json: {cache: false}

  # DVC runs stages in this order where it is free to. Only training depends on this one.
  require_gpu:
    cmd: python -m mrid.stage require_gpu
    deps: [data/code/require_gpu]
    params: [runtime.device]
    outs:
      - data/device_checked: {push: false}

  phantom:
    cmd: python -m mrid.stage phantom
    deps: [data/code/phantom]
    params: [data.path, phantom]
    outs:
      - data/phantom: {push: false}

  # Raw data is read where it lies and is never a dependency: `dvc exp run` would commit it to git.
  source:
    cmd: python -m mrid.stage source
    always_changed: true
    # One file is enough to put the phantom first. DVC would walk the whole folder twice on every run.
    deps: [data/phantom/ABOUT.txt]
    outs:
      - data/source: {push: false}

  check_weights:
    cmd: python -m mrid.stage check_weights
    deps: [data/code/check_weights]
    params:
      - images.crop
      - model.start_from
      - model.image_encoder
      - model.image_layers
      - model.patch_pool
      - model.text_encoder
      - model.max_tokens
      - model.dual_encoder
      - model.comparison_start
      - model.decoder
      - evaluate.chexbert
      - evaluate.chexbert_base
    outs:
      - data/checked: {push: false}

  parse_reports:
    cmd: python -m mrid.stage parse_reports
    deps: [data/code/parse_reports, data/source/reports]
    outs:
      - data/reports.parquet: {push: false}

  published_cohorts:
    cmd: python -m mrid.stage published_cohorts
    deps: [data/code/published_cohorts, data/source/studies, data/source/images, data/reports.parquet]
    params: [evaluate.annotation, evaluate.split, images.size, data.max_unreadable]
    outs:
      - data/published: {push: false}

  pack_images:
    cmd: python -m mrid.stage pack_images
    deps: [data/code/pack_images, data/source/images, data/checked]
    params: [images.size, data.max_unreadable]
    outs:
      - data/images: {push: false}

  build_pairs:
    cmd: python -m mrid.stage build_pairs
    deps: [data/code/build_pairs, data/source/studies, data/reports.parquet, data/images]
    params: [data.max_unreadable, evaluate.split]
    outs:
      - data/pairs.parquet: {push: false}
      - data/contradicted.parquet: {push: false}
      # Summaries are not under metrics, where each number would be a column of `dvc metrics show`.
      - reports/cohort.json: {cache: false}

  build_timeline:
    cmd: python -m mrid.stage build_timeline
    deps:
      - data/code/build_timeline
      - data/source/reports
      - data/source/studies
      - data/reports.parquet
      - data/images
    params: [model.priors, model.intervals, model.prior_report, model.indication]
    outs:
      - data/timeline.parquet: {push: false}

  build_labels:
    cmd: python -m mrid.stage build_labels
    deps:
      - data/code/build_labels
      - data/source/lexicon
      - data/source/labels
      - data/source/studies
      - data/pairs.parquet
      - data/reports.parquet
      - data/images
    outs:
      - data/labels.parquet: {push: false}
      - reports/labels.json: {cache: false}

  reverse:
    cmd: python -m mrid.stage reverse
    deps: [data/code/reverse, data/source/lexicon, data/pairs.parquet, data/reports.parquet]
    params: [reversal.backend, reversal.model, reversal.thinking, reversal.temperature, reversal.max_tokens]
    outs:
      - data/reversed.parquet: {push: false}
      - data/reversal_audit.parquet: {push: false}
      - reports/reversal.json: {cache: false}

  masking_table:
    cmd: python -m mrid.stage masking_table
    deps: [data/code/masking_table, data/pairs.parquet, data/reports.parquet]
    outs:
      - data/masking.parquet: {push: false}

  label_findings:
    cmd: python -m mrid.stage label_findings
    deps:
      - data/code/label_findings
      - data/source/lexicon
      - data/source/studies
      - data/pairs.parquet
      - data/reports.parquet
      - data/reversed.parquet
    params: [findings.enabled, model.start_from]
    outs:
      - data/states.parquet: {push: false}
      - data/reversed_states.parquet: {push: false}
      - data/heads.json: {push: false}

  stage0:
    cmd: python -m mrid.stage stage0
    deps:
      - data/code/stage0
      - data/source/columns/stage0.parquet
      - data/device_checked
      - data/source/lexicon
      - data/source/studies
      - data/pairs.parquet
      - data/reports.parquet
      - data/masking.parquet
      - data/images
      # So that a cohort with too few labels is refused before any training.
      - data/heads.json
    params:
      - seed
      - stage0
      - images
      - train
      - objectives
      - model.image_encoder
      - model.image_layers
      - model.patch_pool
      - model.text_encoder
      - model.width
      - model.heads
      - model.text_layers
      - model.vocabulary_size
      - model.projection_width
      - model.max_tokens
      - model.dropout
      - data.val_share
      - data.test_share
      - data.split_seed
    outs: [models/stage0]

  train_encoder:
    cmd: python -m mrid.stage train_encoder
    deps:
      - data/code/train_encoder
      - data/source/lexicon
      - data/source/studies
      - data/pairs.parquet
      - data/states.parquet
      - data/heads.json
      - data/images
      - models/stage0
    params:
      - seed
      - images
      - model.start_from
      - model.image_encoder
      - model.image_layers
      - model.patch_pool
      - findings.enabled
      - findings.epochs
      - findings.max_steps
      - findings.batch_size
      - findings.learning_rate
      - findings.zoom
      - findings.mirror
      - findings.flatten
      - findings.smoothing
      - train.precision
    outs: [models/image_encoder]
    plots:
      - reports/curves/encoder.csv: {cache: false, x: step, y: loss, title: Image encoder}

  encode_images:
    cmd: python -m mrid.stage encode_images
    deps: [data/code/encode_images, data/source/studies, data/images, models/image_encoder]
    params: [images, features]
    outs:
      - data/features: {push: false}

  initialise:
    cmd: python -m mrid.stage initialise
    deps:
      - data/code/initialise
      - data/source/lexicon
      - data/source/studies
      - data/pairs.parquet
      - data/reports.parquet
      - data/heads.json
      - data/images
      - models/stage0
      - models/image_encoder
    params:
      - seed
      - images
      - model
      - findings
      - data.val_share
      - data.test_share
      - data.split_seed
      - reports/inherited.json: [inherited]
    outs: [models/initial]

  stage1:
    cmd: python -m mrid.stage stage1
    deps:
      - data/code/stage1
      - data/source/columns/stage1.parquet
      - models/initial
      - data/pairs.parquet
      - data/reports.parquet
      - data/timeline.parquet
      - data/reversed.parquet
      - data/masking.parquet
      - data/states.parquet
      - data/reversed_states.parquet
      - data/images
      - data/features
    params: [seed, features, train, objectives, stage1]
    outs: [models/stage1]
    plots:
      - reports/curves/stage1.csv: {cache: false, x: step, y: loss, title: Stage 1}

  stage2:
    cmd: python -m mrid.stage stage2
    deps:
      - data/code/stage2
      - data/source/columns/stage2.parquet
      - models/stage1
      - data/pairs.parquet
      - data/reports.parquet
      - data/timeline.parquet
      - data/reversed.parquet
      - data/masking.parquet
      - data/states.parquet
      - data/reversed_states.parquet
      - data/images
      - data/features
    params: [seed, features, train, objectives, stage2]
    outs: [models/stage2]
    plots:
      - reports/curves/stage2.csv: {cache: false, x: step, y: loss, title: Stage 2}

  stage3:
    cmd: python -m mrid.stage stage3
    deps:
      - data/code/stage3
      - data/source/columns/stage3.parquet
      - models/stage2
      - data/pairs.parquet
      - data/reports.parquet
      - data/timeline.parquet
      - data/reversed.parquet
      - data/masking.parquet
      - data/states.parquet
      - data/reversed_states.parquet
      - data/images
      - data/features
    params: [seed, features, train, objectives, stage3]
    outs: [models/stage3]
    plots:
      - reports/curves/stage3.csv: {cache: false, x: step, y: loss, title: Stage 3}

  stage4:
    cmd: python -m mrid.stage stage4
    deps:
      - data/code/stage4
      - data/source/columns/stage4.parquet
      - models/stage3
      - data/pairs.parquet
      - data/reports.parquet
      - data/timeline.parquet
      - data/reversed.parquet
      - data/masking.parquet
      - data/states.parquet
      - data/reversed_states.parquet
      - data/images
      - data/features
    params: [seed, features, train, objectives, stage4]
    outs: [models/stage4]
    plots:
      - reports/curves/stage4.csv: {cache: false, x: step, y: loss, title: Stage 4}

  finetune:
    cmd: python -m mrid.stage finetune
    deps: [data/code/finetune, models/stage4, data/labels.parquet, data/timeline.parquet, data/images, data/features]
    params: [seed, features, train, objectives, finetune]
    outs: [models/classifiers]

  generate:
    cmd: python -m mrid.stage generate
    deps:
      - data/code/generate
      - models/stage4
      - data/pairs.parquet
      - data/reports.parquet
      - data/timeline.parquet
      - data/images
      - data/published
    params: [generate, evaluate.split]
    outs:
      - data/predictions.parquet: {push: false}
      - data/controls.parquet: {push: false}
      - data/published_predictions.parquet: {push: false}

  classify:
    cmd: python -m mrid.stage classify
    deps:
      - data/code/classify
      - models/stage4
      - models/classifiers
      - data/pairs.parquet
      - data/reports.parquet
      - data/labels.parquet
      - data/timeline.parquet
      - data/source/labels
      - data/images
    params: [generate.batch_size, evaluate.split]
    outs:
      - data/progression.parquet: {push: false}
      - data/findings.parquet: {push: false}
      - data/similarity.parquet: {push: false}
      - data/retrieval.parquet: {push: false}

  evaluate:
    cmd: python -m mrid.stage evaluate
    deps:
      - data/code/evaluate
      - models/stage4
      - data/source/lexicon
      - data/pairs.parquet
      - data/reports.parquet
      - data/predictions.parquet
      - data/controls.parquet
      - data/published
      - data/published_predictions.parquet
      - data/progression.parquet
      - data/findings.parquet
      - data/similarity.parquet
      - data/retrieval.parquet
      - reports/cohort.json
    params: [seed, evaluate.split, evaluate.chexbert, evaluate.chexbert_base, evaluate.meteor, evaluate.resamples]
    outs:
      - data/scores: {push: false}
      # Hundreds of numbers, so not under metrics: `dvc metrics diff` stays readable.
      - reports/evaluation.json: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  explain:
    cmd: python -m mrid.stage explain
    deps: [data/code/explain, models/stage4, data/images, data/scores]
    params: [generate]
    outs:
      - data/explanations: {push: false}

  report:
    cmd: python -m mrid.stage report
    deps:
      - data/code/report
      - data/images
      - data/scores
      - data/explanations
      - models/stage0
      - reports/evaluation.json
      - reports/cohort.json
      - reports/reversal.json
      - reports/curves/encoder.csv
      - reports/curves/stage1.csv
      - reports/curves/stage2.csv
      - reports/curves/stage3.csv
      - reports/curves/stage4.csv
    outs:
      - reports/private: {push: false}
      - reports/public: {cache: false}

  final_model:
    cmd: python -m mrid.stage final_model
    deps: [data/code/final_model, models/stage4, reports/metrics.json]
    params: [generate]
    outs: [models/final]
