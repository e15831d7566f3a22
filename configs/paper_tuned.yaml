# The paper's method, Barlow Twins on RS+DIL pairs with the window, at a rate that moves the last block.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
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
    window:
      class_path: pf_lightning.classifiers.SlidingWindow
