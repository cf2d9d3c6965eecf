# Fitted by shardlab calibrate.
from: mindspeed
time:
  gemm_speed: 0.983
  vector_speed: 0.324
  micro_batch_host_s: 13.92 ms
