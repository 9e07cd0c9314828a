# MT-MLCA-F of Maruo and Kashima: the front layers are coupled, and the ID is injected.
defaults:
  - mlca
  - _self_

learner:
  network:
    id_injection: padded
  shared_layers: front
