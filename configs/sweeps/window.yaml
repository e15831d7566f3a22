# The sliding window's weight and length, on a frozen ResNet-50. At alpha 0 it is plain 1-NN.
name: window
program: pf_lightning
method: grid
metric:
  name: accuracy/final
  goal: maximize
parameters:
  model.classifiers.window.alpha:
    values: [0.0, 0.0025, 0.01, 0.05, 0.2, 1.0]
  model.classifiers.window.k:
    values: [2, 3, 5, 8]
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config=wandb
  - '--model.classifiers={window: {class_path: pf_lightning.classifiers.SlidingWindow}}'
  - --config=${envvar:PF_CONFIG}  # A config of yours that names the diary.
  - ${args}
