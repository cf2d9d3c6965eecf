# A lesson: run it with shardlab lesson norm-drift
title: Norm weights drift across tensor ranks
symptom: >-
  Training looks normal, but the tensor ranks' copies of each norm differ, and the checkpoint cannot be merged.
cause: >-
  Those weights are repeated on every tensor rank, and only the first rank clips their gradients. The loss hardly
  shows it.
fix: >-
  Clip on every rank, copy the weights, masters and moments from one, and test them for equality.
links:
  - https://github.com/bigscience-workshop/bigscience/blob/master/train/tr11-176B-ml/chronicles.md
figures: [final_loss, loss_gap]
findings: [replicas_differ]
expect:
  - 0 < broken.loss_gap < 0.05
