# Photos and habits under DINOv2-S.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/vit_small_patch14_dinov2.lvd142m@4610ca143709d58a633b6397a74412c2c3842454
  classifiers:
    personal_dinov2:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: seen
