# Each SSL method's learning rate, with RS+DIL pairs and the window. On a CPU, add --config reduced.
name: learning_rate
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
  model.ssl.lr:
    values: [1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2, 1.0e-1]
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config=wandb
  - --model.ssl=pf_lightning.ssl.SimSiam  # So that an agent may give the rate before the method.
  - '--model.classifiers={window: {class_path: pf_lightning.classifiers.SlidingWindow}}'
  - --config=${envvar:PF_CONFIG}  # A config of yours that names the diary.
  - ${args}
