# A lesson: run it with shardlab lesson missed-all-reduce
title: The gradients are never reduced
symptom: >-
  The cards' losses differ, as they should, and the job learns more slowly than its batch size promises.
cause: >-
  The loss is computed on the module inside the data-parallel wrapper, so no all-reduce runs. The replicas start equal
  and part at the first update. A checkpoint keeps one of them.
fix: >-
  Call the wrapper, or reduce the gradients yourself.
links:
  - https://github.com/OpenTSLM/OpenTSLM/pull/49
  - https://github.com/pairlab/SlotFormer/issues/9
figures: [replica_spread, gradient_error, final_loss]
findings: [gradients_differ, replicas_differ]
expect:
  - broken.gradient_error > 0.5
  - broken.final_loss > fixed.final_loss
