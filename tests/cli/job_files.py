"""Small jobs in each framework's own format, and a base for the tests that read and edit them."""

import json

from binary import ROOT, BinaryTest, figures, shardlab

MEGATRON_SWIFT = (ROOT / "examples/qwen3_moe_megatron_swift.sh").read_text()
MINDFORMERS = (ROOT / "examples/qwen25_7b_mindformers.yaml").read_text()

LLM_SCRIPT = """NPUS_PER_NODE=16
NNODES=1
torchrun --nproc_per_node $NPUS_PER_NODE --nnodes $NNODES train_fsdp2.py conf/llm.yaml \\
    --model.model_name_or_path /weights/Qwen3-30B-A3B/ \\
    --parallel.fsdp_size 16 \\
    --parallel.ep_size 4 \\
    --parallel.ep_fsdp_size 4 \\
    --training.per_device_train_batch_size 2
"""
LLM_YAML = """model:
  model_id: qwen3_moe
data:
  cutoff_len: 1024
parallel:
  recompute: True
  fsdp_modules:
    - model.layers.{*}
training:
  stage: pt
  per_device_train_batch_size: 7
  gradient_accumulation_steps: 3
optimization:
  moe_grouped_gemm: True
"""

MM_SCRIPT = """PP=2
torchrun --nproc_per_node 8 --nnodes 1 pretrain_vlm.py \\
    --mm-model conf/model.json --mm-data conf/data.json --mm-tool tools.json \\
    --pipeline-model-parallel-size $PP --tensor-model-parallel-size 1 \\
    --micro-batch-size 1 --global-batch-size 32 --seq-length 512 \\
    --tokenizer-type NullTokenizer --vocab-size 151936 --swiglu --normalization RMSNorm \\
    --use-flash-attn --use-fused-rmsnorm --use-distributed-optimizer --variable-seq-lengths --bf16
"""
MM_TOWER = {"model_id": "qwen2vit", "num_layers": 32, "hidden_size": 1280, "ffn_hidden_size": 3420}
MM_TOWER |= {"num_attention_heads": 16, "gated_linear_unit": True, "normalization": "RMSNorm", "freeze": True}
MM_TOWER |= {"window_attn_size": 112, "fullatt_block_indexes": [7, 15, 23, 31], "pipeline_num_layers": [32, 0]}
MM_DECODER = {"model_id": "qwen2_5_lm", "num_layers": 36, "pipeline_num_layers": [16, 20], "hidden_size": 2048}
MM_DECODER |= {"ffn_hidden_size": 11008, "num_attention_heads": 16, "group_query_attention": True}
MM_DECODER |= {"num_query_groups": 2, "add_bias_linear": False, "add_qkv_bias": True, "rope_theta": 1e6}
MM_DECODER |= {"position_embedding_type": "mrope", "mrope_section": [16, 24, 24], "hidden_dropout": 0}
MM_ENCODER = {"vision_encoder": MM_TOWER, "vision_projector": {"freeze": False}}
MM_MODEL = json.dumps({"model_id": "qwen2_5vl", "image_encoder": MM_ENCODER, "text_decoder": MM_DECODER}, indent=2)
MM_DATASET = {"dataset_type": "huggingface", "basic_parameters": {"cutoff_len": 2048}}
MM_DATASET |= {"preprocess_parameters": {"image_max_pixels": 3 * 448 * 448}}
MM_DATA = json.dumps({"dataset_param": MM_DATASET}, indent=2)

MM_FSDP2 = """parallel:
  fully_shard_parallel_size: auto
  fsdp_plan: {param_dtype: bf16, reduce_dtype: fp32}
data:
  dataset_param:
    dataset_type: huggingface
    preprocess_parameters:
      model_name_or_path: &weights ./ckpt/Qwen35-xxB
    basic_parameters:
      cutoff_len: 2048
model:
  model_id: qwen3_5
  model_name_or_path: *weights
  gdn_implementation: triton
  freeze: [model.visual]
features:
  recompute: true
  recompute_plan:
    apply_modules:
      - model.language_model.layers.{*}
  enable_chunk_loss: true
training:
  micro_batch_size: &samples 2
  val_micro_batch_size: *samples
  gradient_accumulation_steps: 4
"""

FACTORY_V1 = """model: Qwen/Qwen3-4B
model_class: llm
peft_config:
  name: lora
  r: 16
dist_config:
  name: fsdp2
quant_config: null
train_dataset: data/mine.yaml
micro_batch_size: 2
global_batch_size: 64
cutoff_len: 1024
"""

FACTORY_MEGATRON = """model_name_or_path: Qwen/Qwen3-8B
stage: sft
do_train: true
finetuning_type: full
dataset: mine
cutoff_len: 2048
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
bf16: true
tensor_model_parallel_size: 2
pipeline_model_parallel_size: 2
sequence_parallel: true
use_distributed_optimizer: true
"""

INTERNVL = """GRADIENT_ACC=$((256 / WORLD_SIZE / 8))
torchrun --nnodes=$WORLD_SIZE --nproc-per-node=8 --node-rank=$RANK internvl/train/internvl_chat_finetune.py \\
  --model_name_or_path OpenGVLab/InternVL3_5-2B-Pretrained --conv_style internvl2_5 \\
  --dynamic_image_size True --use_thumbnail True --max_dynamic_patch 6 --max_seq_length 4096 \\
  --per_device_train_batch_size 1 --gradient_accumulation_steps $GRADIENT_ACC --bf16 True --deepspeed conf/ds.json
"""
DEEPSPEED = """{
  "zero_optimization": {"stage": 1, "overlap_comm": true},
  "bf16": {"enabled": "auto"},
  "train_micro_batch_size_per_gpu": "auto"
}
"""

SWIFT = """NPROC_PER_NODE=4 \\
CUDA_VISIBLE_DEVICES=0,1,2,3 \\
swift sft \\
    --model Qwen/Qwen3-4B \\
    --per_device_train_batch_size 2 \\
    --gradient_accumulation_steps 4 \\
    --max_length 1024
"""

# Each job's files, of which the first is the one to pass, and the options that it needs.
JOBS = {
    "Megatron-SWIFT": ({"job.sh": MEGATRON_SWIFT}, ""),
    "MindFormers": ({"job.yaml": MINDFORMERS}, ""),
    "MindSpeed-LLM": ({"job.sh": LLM_SCRIPT, "conf/llm.yaml": LLM_YAML}, ""),
    "MindSpeed-MM": ({"job.sh": MM_SCRIPT, "conf/model.json": MM_MODEL, "conf/data.json": MM_DATA}, ""),
    "MindSpeed-MM FSDP2": ({"qwen3_5_4B_config.yaml": MM_FSDP2}, ""),
    "v1": ({"job.yaml": FACTORY_V1}, ""),
    "LLaMA-Factory on Megatron": ({"job.yaml": FACTORY_MEGATRON}, ""),
    "InternVL": ({"job.sh": INTERNVL, "conf/ds.json": DEEPSPEED}, "--nodes 2"),
    "ms-swift": ({"job.sh": SWIFT}, ""),
}


class JobFilesTest(BinaryTest):
    def save(self, files):
        """Writes the files into a new folder, and gives the first."""
        folder = self.new_folder()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        return folder / next(iter(files))

    def job(self, kind, old="", new=""):
        """Saves one of JOBS, with a piece of its text replaced."""
        files = JOBS[kind][0]
        self.assertIn(old, "".join(files.values()))
        return self.save({name: text.replace(old, new) if old else text for name, text in files.items()})

    def estimate(self, file, options="", **how):
        return self.document("estimate", file, *options.split(), **how)

    def assert_keys(self, estimate, **wanted):
        """A key's name has __ for each dot."""
        for name, value in wanted.items():
            found = estimate["job"]
            for part in name.split("__"):
                found = found.get(part) if isinstance(found, dict) else None
            self.assertEqual(found, value, name)

    def assert_alike(self, one, other):
        self.assertEqual(figures(one), figures(other))

    def assert_refused(self, file, options, *fragments):
        self.assert_one_error(shardlab("estimate", file, *options.split()), *fragments)
