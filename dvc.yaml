# data/code/<stage> fingerprints the modules that a stage imports, so editing code reruns just the stages that use it.
stages:
  code:
    cmd: python -m stages code
    always_changed: true
    outs: [data/code]

  phantom:
    cmd: python -m stages phantom
    deps: [data/code/phantom]
    params: [data.path, phantom]
    outs: [data/phantom]

  # Raw data is read where it lies and is never a dependency: `dvc exp run` would commit it to git.
  source:
    cmd: python -m stages source
    always_changed: true
    deps: [data/phantom]
    outs: [data/source]

  parse_reports:
    cmd: python -m stages parse_reports
    deps: [data/code/parse_reports, data/source/reports]
    outs: [data/reports.parquet]

  pack_images:
    cmd: python -m stages pack_images
    deps: [data/code/pack_images, data/source/images]
    params: [images.size, data.max_unreadable]
    outs: [data/images]

  build_pairs:
    cmd: python -m stages build_pairs
    deps: [data/code/build_pairs, data/source/studies, data/reports.parquet, data/images]
    outs: [data/pairs.parquet]
    metrics:
      - reports/cohort.json: {cache: false}

  build_labels:
    cmd: python -m stages build_labels
    deps: [data/code/build_labels, data/source/labels, data/pairs.parquet, data/reports.parquet, data/images]
    outs: [data/labels.parquet]
    metrics:
      - reports/labels.json: {cache: false}

  reverse:
    cmd: python -m stages reverse
    deps: [data/code/reverse, data/pairs.parquet, data/reports.parquet]
    params: [reversal.backend, reversal.model]
    outs: [data/reversed.parquet, data/reversal_audit.parquet]
    metrics:
      - reports/reversal.json: {cache: false}
