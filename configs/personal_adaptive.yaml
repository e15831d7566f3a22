# `personal_resnet50` with the last block learning online, as did best on tuning diaries. See docs/results.md.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
      power: 0.5
  ssl:
    class_path: pf_lightning.ssl.BarlowTwins
    init_args:
      lr: 0.3
      width: 512
  batch_size: 16
  train_from: last
  update_from: 20
  refresh_every: 10
  stored_views: 0
  classifiers:
    personal_adaptive:
      class_path: pf_lightning.classifiers.BlendedPersonal
      init_args:
        share: 0.25
        candidates: seen
