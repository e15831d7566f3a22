# The paper's method in small, on a synthetic diary of drawn plates, at a rate that suits them.
data:
  demo: true
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf
      image_size: 64
  ssl:
    class_path: pf_lightning.ssl.BarlowTwins
    init_args:
      lr: 0.3
      width: 256
  train_from: last
  batch_size: 16
  refresh_every: 5
  classifiers:
    1nn:
      class_path: pf_lightning.classifiers.NearestNeighbour
    window:
      class_path: pf_lightning.classifiers.SlidingWindow
