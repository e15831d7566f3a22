# python -m pf_lightning pretrain --config pretrain --data.path DIR --out DIR2
# The paper's encoder is ResNet-50 with GroupNorm: add --model.norm group. It gives no recipe; this one is ours.
seed_everything: 0
model:
  name: timm/resnet50.a1_in1k
  start: published
  norm: batch
  image_size: 224
  lr: 0.001
data:
  val_share: 0.1
  batch_size: 64
trainer:
  max_epochs: 30
  devices: auto
