# 1-NN alone, on a frozen ResNet-50.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
  classifiers:
    1nn:
      class_path: pf_lightning.classifiers.NearestNeighbour
