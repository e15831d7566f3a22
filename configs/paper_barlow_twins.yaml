# The paper's method with Barlow Twins: the whole ResNet-50 learns from RS+DIL pairs, and the window sits over 1-NN.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
  ssl:
    class_path: pf_lightning.ssl.BarlowTwins
    init_args:
      lr: 1.0e-5
      bias_lr: 1.0e-6
      weight_decay: 1.0e-6
  sampler:
    class_path: pf_lightning.ssl.RandomDualInstance
  batch_size: 32
  refresh_every: 1
  refresh_lazily: true
  classifiers:
    window:
      class_path: pf_lightning.classifiers.SlidingWindow
      init_args:
        alpha: 0.0025
        k: 5
        start: 50
