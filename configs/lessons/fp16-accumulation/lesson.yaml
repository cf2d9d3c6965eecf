# A lesson: run it with shardlab lesson fp16-accumulation
title: A GEMM that accumulates in fp16
symptom: >-
  A custom kernel passes its tests on small shapes, and is less exact on the model's long rows.
cause: >-
  The running sum is rounded to fp16 after every block of 16 products. The errors add up with the length of the rows.
fix: >-
  Keep the sum in fp32, as L0C does, and round once at the end.
links:
  - https://github.com/pytorch/pytorch/issues/123157
  - https://pytorch.org/docs/1.12/notes/numerical_accuracy.html
figures: [gradient_error, loss_gap]
findings: [inexact_gemm]
expect:
  - broken.gradient_error > 1.5 * fixed.gradient_error
