# Photos and habits under ResNet-50.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
      power: 0.5
  classifiers:
    personal_resnet50:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: seen
