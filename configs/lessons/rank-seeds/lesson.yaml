# A lesson: run it with shardlab lesson rank-seeds
title: Each rank has a seed of its own
symptom: >-
  The job learns more slowly than it should, and improves after a restart.
cause: >-
  The replicas were initialised apart and never synchronised. They share one gradient, which suits none of them. A
  checkpoint stores one replica, so loading it cures the run. They differ before the first step, and their reduced
  gradients agree.
fix: >-
  Draw the same whole tensors on every rank, and then shard them.
links:
  - https://github.com/allenai/OLMo-core/pull/319
figures: [replica_spread, gradient_error, final_loss, loss_gap]
findings: [replicas_start_apart, replicas_differ]
expect:
  - broken.gradient_error > 0.5
  - broken.loss_gap > 0.1
