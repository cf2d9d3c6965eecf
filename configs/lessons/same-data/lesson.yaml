# A lesson: run it with shardlab lesson same-data
title: Every card reads the same data
symptom: >-
  All cards log exactly the same loss, and more cards do not make the job learn faster.
cause: >-
  The loader is not split by rank, so the step is a small batch repeated. The weights and the reduced gradients all
  agree, which tells it from the next two lessons.
fix: >-
  Give each replica its own part of the batch, with a distributed sampler.
links:
  - https://github.com/Lightning-AI/pytorch-lightning/issues/7813
  - https://github.com/pairlab/SlotFormer/issues/9
figures: [replica_spread, gradient_error, final_loss]
findings: [same_data, gradient_off]
expect:
  - broken.replica_spread == 0 < fixed.replica_spread
  - broken.gradient_error > 0.5
