# Ascend 910B4: 32 GiB, 270 TFLOPS, in an Atlas A2 node of eight on an HCCS mesh
#
# The sources are listed in ascend-910b3.yaml.
from: ascend-910b3
compute:
  clock: 1650 MHz                   # [trace]
  matrix_tflops: 270.3              # [ini]: 20 cube cores x 8192, at the 1650 MHz seen in [trace]
  matrix_fp32_tflops: 67.6          # [sim]: a quarter of that
  vector_fp32_tflops: 8             # [sim]
  gemm_efficiency: 0.742            # calibrated; starting value: fitted to [rates]
cores:
  l2: 96 MiB                        # [ini]
  l2_rate: 135 GB/s                 # fitted to [rates]
memory:
  usable: 29.5 GiB                  # [report]: what PyTorch sees
  runtime: 2.5 GiB                  # assumed: the rest of its 32 GiB
  rate: 800 GB/s                    # [sim]
  efficiency: 0.78                  # [trace]: 590 to 660 GB/s in large elementwise and Adam kernels
