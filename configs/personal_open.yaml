# As personal, and it also names foods never logged: from --data.vocabulary, or the shipped one.
model:
  encoder:
    class_path: pf_lightning.encoders.SiglipEncoder
  classifiers:
    personal_open:
      class_path: pf_lightning.classifiers.Personal
      init_args:
        candidates: known
