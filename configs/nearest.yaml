# 1-NN alone, on a frozen ResNet-50.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k
  classifiers:
    1nn:
      class_path: pf_lightning.classifiers.NearestNeighbour
