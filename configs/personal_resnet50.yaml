# Photos and habits under ResNet-50.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k
      power: 0.5
  classifiers:
    personal_resnet50:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: seen
