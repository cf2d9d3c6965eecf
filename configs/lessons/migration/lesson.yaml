# A lesson: run it with shardlab lesson migration
title: The migration ladder
symptom: >-
  InternVL3-2B runs on Ascend as it was ported, in fp32 with plain data parallelism. It is slow, and fills the cards.
cause: >-
  No single thing is wrong. Every card holds all the state, the cube runs fp32 at a quarter of its rate, attention and
  the loss write out their largest tensors, and the cards stand still while gradients are reduced.
fix: >-
  Five stages, each on top of the last. Sharding buys memory and costs time, since ZeRO-2 reduces after every
  micro-batch. Mixed precision shortens the computing until the cards wait for the host, whose work fusion then cuts.
  The last stage spends the freed memory on one larger micro-batch, and overlaps the rest. A much-read account has
  every figure fall at every stage, for 100B parameters on eight 32 GB cards. The largest InternVL3 has 78B, and the end
  of this lesson shows what that needs.
links:
  - https://github.com/Ascend/MindSpeed-MM/tree/master/examples/internvl3
jobs: [port, sharding, precision, fusion, tuning]
estimated: [78b-on-32-gib, 78b-on-64-gib]
seeds: 3
figures: [step_s, reserved_bytes, comm_share, core_use, hbm_use, link_use, skipped, failed_runs, final_loss, seed_spread]
expect:
  - sharding.reserved_bytes < port.reserved_bytes < 60 * 2**30
  - sharding.step_s > precision.step_s > fusion.step_s > tuning.step_s
  - sharding.step_s > port.step_s > 2 * tuning.step_s
  - precision.core_use < 0.6 * sharding.core_use and tuning.core_use > 2 * precision.core_use
  - sharding.comm_share > tuning.comm_share
  - port.failed_runs == tuning.failed_runs == 0 and abs(port.final_loss - tuning.final_loss) < 0.01
