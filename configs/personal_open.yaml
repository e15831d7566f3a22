# As personal, and it also names foods never logged: from --data.vocabulary, or the shipped one.
model:
  encoder:
    class_path: pf_lightning.encoders.SiglipEncoder
    init_args:
      name: google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
  classifiers:
    personal_open:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: known
