# The paper's ablations: twelve trials from six trainings. SPC++ needs data.base. On a CPU, add --config reduced.
name: ablation
program: pf_lightning
method: grid
metric:
  name: accuracy/final
  goal: maximize
parameters:
  model.ssl:
    values:
      - pf_lightning.ssl.SimSiam
      - pf_lightning.ssl.BarlowTwins
  model.sampler:
    values:
      - pf_lightning.ssl.RandomSampling
      - pf_lightning.ssl.DualInstance
      - pf_lightning.ssl.RandomDualInstance
  model.classifiers:
    values:
      - spc++: {class_path: pf_lightning.classifiers.SPCPlusPlus}
      - window: {class_path: pf_lightning.classifiers.SlidingWindow}
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config=wandb
  - --config=${envvar:PF_CONFIG}  # A config of yours that names the diary.
  - ${args}
