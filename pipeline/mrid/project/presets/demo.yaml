# Change a value here, or for one experiment: dvc exp run -S stage2.midm=0.25
# `mrid use PRESET` rewrites the values. docs/method.md gives the reasons behind them.
seed: 0

data:
  path: phantom # or a manifest, or the folder of a dataset in docs/datasets.md
  reports: null # MIMIC's reports, zipped or not, if they lie elsewhere
  ms_cxr_t: null # likewise MS-CXR-T
  chest_imagenome: null # likewise Chest ImaGenome
  progression_labels: null # a table of your own progression labels
  lexicon: null # a folder with your own change words, findings or views
  partial: false # run on an incomplete download
  date_order: null # day_first or month_first, if a manifest's dates could be either
  val_share: 0.1 # of patients, when the data has no split of its own
  test_share: 0.1
  split_seed: 0
  max_unreadable: 0.01 # the share of images that may be missing or damaged

phantom:
  patients: 1200
  seed: 0
  timed: false # make a finding's course depend on the interval and on its last change

images:
  size: 120 # films are packed at this size
  crop: 112 # a multiple of the image encoder's patch size, which is 16 for three stages of a ResNet
  rotation: 5.0 # degrees either way

reversal:
  backend: rules # or llm
  model: baichuan-inc/Baichuan-M2-32B # as the server names it
  thinking: true # let it reason before it answers
  temperature: 0.6
  max_tokens: 4096 # for one answer, with its reasoning
  # Changing the rest of this block reruns nothing.
  base_url: http://127.0.0.1:8000/v1
  allow_remote: false # true lets report text leave this machine
  concurrency: 32 # requests at once
  timeout_seconds: 600
  retries: 6 # after a time-out, a lost connection or a busy server

model:
  start_from: null # starter, or a bundle to go on training from; it brings its own sizes and vocabulary
  image_encoder: microsoft/resnet-18 # a backbone of transformers: a Hugging Face id, a folder, or random
  image_layers: 3 # keep only its first layers or stages; null for all
  patch_pool: 2 # average about 2 x 2 patches into one token
  text_encoder: random # a BERT, which brings its own sizes; or random, with the next four
  width: 96
  heads: 3
  text_layers: 2
  vocabulary_size: 4096
  decoder: null # a pretrained causal language model, by Hugging Face id or folder; null is the paper's shared stack
  lora_rank: 16 # of the adapters that tune that language model
  dual_encoder: asymmetric # or bidirectional, or symmetric, as in Table 4; or a plugin's
  dual_layers: 1
  dual_self_attention: true
  comparison_start: true # the attention to the prior starts as a subtraction, and is held until only RG is trained
  priors: 1 # the most earlier films that a study attends to
  intervals: false # read the days since each prior
  prior_report: false # give the decoder the prior's report
  indication: false # and the current study's indication
  context_tokens: 8 # into which those two are summed up
  projection_width: 256
  max_tokens: 192 # word pieces; longer reports are cut for training, never for scoring
  dropout: 0.0

# Not in the paper: the image encoder learns each finding's presence, side and direction from the training reports.
findings:
  enabled: true # false freezes the image encoder as it comes
  state_tokens: false # give the decoder the predicted findings, and hold its reports to them
  epochs: 10
  max_steps: 480
  batch_size: 24 # films
  learning_rate: 0.002
  zoom: 0.05 # each film is enlarged or shrunk by up to this share
  mirror: false # show half of the films mirrored, with their sides swapped; it helps a small cohort
  flatten: false # show half of the films with less broad shading, as other machines process them
  smoothing: 0.0 # for noisy labels: the share of a film's label that comes from its whole series

features:
  cache: true # run the frozen encoder once, before training
  views: 1 # per training film: the plain one, then augmented ones
  precision: auto # of the frozen encoder: fp16 on a GPU and fp32 on a CPU; or fp32, or bf16

train:
  batch_size: 16 # over all processes
  accumulation: 1 # cut each batch into this many passes, to save memory
  learning_rate: 0.002
  beta2: 0.98
  weight_decay: 0.15
  warmup: 0.05 # the share of each stage's steps
  max_gradient_norm: 1.0
  precision: auto # bf16 where the hardware gains by it, and otherwise fp32
  single_studies: true # also train on studies that have no prior

objectives:
  image_mask_ratio: 0.6
  mask_images: after_encoder # or before_encoder, which needs features.cache off
  midm_over_width: mean # or sum, as in equation 11
  rg_over_tokens: mean # or sum, as in equation 17
  background_dropout: 0.25 # the chance that a step hides each of: intervals, earlier films, prior report, indication
  queue_size: 0 # earlier embeddings that IRC takes as negatives, beside those of the batch
  momentum: 0.9

# A stand-in for KIA: trains the image and text encoders on single films. It is off while its epochs are 0.
stage0:
  epochs: 0
  max_steps: null
  mrm: 1
  midm: 0
  irc: 1
  irm: 0
  rg: 1
  reversed: false
  shuffle_sentences: true
  keep_best: false

# The curriculum, with Table 1's loss weights. A stage ends at its epochs or its max_steps, whichever comes first.
stage1:
  epochs: 15
  max_steps: 300
  mrm: 1
  midm: 1
  irc: 1
  irm: 0
  rg: 0
  reversed: true # add the temporally reversed pairs
  shuffle_sentences: true
  keep_best: false # keep the weights with the lowest validation RG loss

stage2:
  epochs: 15
  max_steps: 400
  mrm: 1
  midm: 0.5
  irc: 1
  irm: 1
  rg: 0.5
  reversed: true
  shuffle_sentences: true
  keep_best: false

stage3:
  epochs: 10
  max_steps: 150
  mrm: 0.5
  midm: 0.5
  irc: 0.5
  irm: 0.5
  rg: 1
  reversed: false
  shuffle_sentences: true
  keep_best: false

stage4:
  epochs: 20
  max_steps: 2000
  mrm: 0
  midm: 0
  irc: 0
  irm: 0
  rg: 1
  reversed: false
  shuffle_sentences: true
  keep_best: false

finetune: # few-shot and supervised progression classification
  epochs: 2
  max_steps: 150
  learning_rate: 0.0005
  few_shot_share: 0.1 # of training patients

generate:
  beams: 3
  length_penalty: 1.0
  batch_size: 32
  precision: fp32 # or bf16: faster, but a report may then depend on its batch
  unique_sentences: false # drop a sentence that the report already has

evaluate:
  split: val # test, once, for the numbers that you publish
  chexbert: null # CheXbert's checkpoint, by hub id or path; null uses the rule labeler
  chexbert_base: google-bert/bert-base-uncased # its configuration and vocabulary; a folder works offline
  meteor: true # needs Java
  annotation: null # R2Gen's annotation.json, to add the cohorts of the paper's Table 2
  resamples: 1000 # for the bootstrap intervals

# Your own modules in plugins/, each with its parameters. See docs/plugins.md.
plugins: {}

# Changing these reruns nothing, and does not prevent a resume.
runtime:
  device: auto # or cpu, or cuda
  processes: 1 # on each machine: one for each GPU
  workers: null # processes for the data stages; null uses every core
  machines: 1
  launcher: null # runs a command once on each machine, such as srun --ntasks-per-node=1
  rendezvous: null # HOST:PORT at which the machines meet; null is this one
  activation_checkpointing: false # recompute activations, to save memory
  bf16_gradients: false # halve the traffic between GPUs that have no fast link
  checkpoint_seconds: 60 # the longest gap between checkpoints
  trackers: [] # send the curves to any of tensorboard, mlflow, wandb and dvclive
