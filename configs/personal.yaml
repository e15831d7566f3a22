# Photos, habits and names under SigLIP 2, among the foods that a person has logged.
model:
  encoder:
    class_path: pf_lightning.encoders.SiglipEncoder
    init_args:
      name: google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
  classifiers:
    personal:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: seen
