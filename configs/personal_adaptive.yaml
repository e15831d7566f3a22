# `personal_resnet50` on 16 views of each photo, under a layer that learns online to ignore how views differ.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
      power: 0.5
  ssl:
    class_path: pf_lightning.ssl.Invariance
  sampler:
    class_path: pf_lightning.ssl.RandomSampling
  batch_size: 64
  train_from: added
  refresh_every: 5
  stored_views: 15
  average_views: true
  classifiers:
    personal_adaptive:
      class_path: pf_lightning.classifiers.BlendedPersonal
      init_args:
        share: 0.75
        candidates: seen
