# A lesson: run it with shardlab lesson inference-cards
title: Training on inference cards
symptom: >-
  The job runs on Atlas 300I Pro cards, many times slower than their TFLOPS suggest.
cause: >-
  They have no card links, so every collective crosses PCIe. Their memory is LPDDR4X, an eighth as fast as HBM. They
  have no bf16, and their fp16 saturates.
fix: >-
  Train on training cards.
links:
  - https://github.com/modelscope/ms-swift/blob/main/docs/source_en/BestPractices/NPU-support.md
figures: [step_s, comm_share, matrix_s, vector_s]
findings: [slow_route, no_bf16, slow_memory]
expect:
  - broken.step_s > 6 * fixed.step_s
  - broken.vector_s > 5 * fixed.vector_s
