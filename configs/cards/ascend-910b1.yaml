# Ascend 910B1: 64 GiB, 364 TFLOPS, in an Atlas A2 node of eight on an HCCS mesh
#
# The sources are listed in ascend-910b3.yaml.
from: ascend-910b3
compute:
  clock: 1850 MHz                   # [ini]
  matrix_tflops: 363.7              # [ini]: 24 cube cores x 1850 MHz x 8192
  matrix_fp32_tflops: 90.9          # [sim]: a quarter of that
  vector_fp32_tflops: 11.3          # assumed: the 910B2's, at this clock
cores:
  count: 24                         # [ini]
  vector_count: 48                  # [ini]
