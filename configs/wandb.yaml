# Stack this on any config to log the run to Weights & Biases. It needs `wandb login`, or WANDB_MODE=offline.
trainer:
  logger:
    class_path: pytorch_lightning.loggers.WandbLogger
    init_args:
      project: pf_lightning
