# Trainers whose files are not read. A script whose code holds one of the `marks` is refused by that name. The refusal
# gives a command to start from: `finds` has the settings that stand for its options, and `options` the rest.

trainers:
  - name: verl on Megatron
    marks: [ppo_megatron_trainer, strategy=megatron, actor.megatron.]
    finds: {model: actor_rollout_ref.model.path, nodes: trainer.nnodes, cards-per-node: trainer.n_gpus_per_node}
    options: --framework megatron
    lacks: the rollouts and the reference model
  - name: verl
    marks: ["verl.trainer.", "actor_rollout_ref.", "-m recipe."]
    finds: {model: actor_rollout_ref.model.path, nodes: trainer.nnodes, cards-per-node: trainer.n_gpus_per_node}
    options: --framework fsdp2
    lacks: the rollouts and the reference model
  - name: MindSpeed-LLM's RLHF
    marks: ["rlhf_gpt.py"]
    finds: {model: --model}
    options: --framework mindspeed
    lacks: the rollouts and the reference model
  - name: torchtitan
    marks: ["torchtitan.train", "torchtitan/train.py"]
    finds: {model: name flavor, seq: seq_len}
    options: --framework fsdp2 --card h100-80g
  - name: axolotl
    marks: ["axolotl train", "axolotl.cli."]
    finds: {model: base_model, seq: sequence_len, set train.lora.rank: lora_r}
    options: --framework transformers
  - name: OpenRLHF
    marks: ["openrlhf.cli."]
    finds: {model: --pretrain, seq: --max_len, zero: --zero_stage}
    options: --framework deepspeed
    lacks: any rollouts
  - name: XTuner
    marks: ["xtuner train"]
    finds: {model: --model}
    options: --framework transformers
  - name: torchtune
    marks: ["tune run "]
    finds: {model: --model}
    options: --framework fsdp2
