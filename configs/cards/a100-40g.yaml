# NVIDIA A100 SXM: 40 GiB, 312 TFLOPS, in a node of eight on NVSwitch
#
# The sources are listed in a100-80g.yaml.
from: a100-80g
memory:
  usable: 38.8 GiB                  # assumed: 40 GiB less the driver and the CUDA context
  rate: 1555 GB/s                   # assumed: the datasheet's figure, not checked
host:
  memory: 1024 GiB                  # assumed
