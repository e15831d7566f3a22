# Stack this on a config with an SSL method to make it affordable on a CPU. Its results are an approximation.
model:
  train_from: last
  refresh_every: 10
  refresh_lazily: false
  stored_views: 4
