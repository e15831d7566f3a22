# Every rule that needs no training, over one set of features. Give --data.base, and --data.tuning to tune them anew.
model:
  encoder:
    class_path: pf_lightning.encoders.TimmEncoder
    init_args:
      name: timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef
  classifiers:
    cnn:
      class_path: pf_lightning.classifiers.FixedCNN
    svmil:
      class_path: pf_lightning.classifiers.SVMIL
    1nn:
      class_path: pf_lightning.classifiers.NearestNeighbour
    spc:
      class_path: pf_lightning.classifiers.SPC
    spc++:
      class_path: pf_lightning.classifiers.SPCPlusPlus
    window:
      class_path: pf_lightning.classifiers.SlidingWindow
    window+spc:
      class_path: pf_lightning.classifiers.SlidingWindow
      init_args:
        base:
          class_path: pf_lightning.classifiers.SPC
    ncm:
      class_path: pf_lightning.classifiers.NearestClassMean
    frequent:
      class_path: pf_lightning.classifiers.MostFrequent
