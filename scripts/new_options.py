#!/usr/bin/env python3
"""Lists the options of a framework that shardlab calls unfamiliar.

    new_options.py FRAMEWORK FOLDER [--shardlab build/shardlab]

FOLDER is a checkout of the framework, or for a Python package the folder that holds it. The framework's own source
gives the names, and is parsed and never run. Each name is then tried on a small job, so the answer is the program's
own. The exit status is 1 if any is unfamiliar. docs/internals/options.md says where to add it.
"""

import argparse
import ast
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MODEL = "Qwen/Qwen3-0.6B"
MEGATRON = "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 2 --hidden-size 64 --num-attention-heads 4"
TRAINER = f"python train.py --model_name_or_path {MODEL} --per_device_train_batch_size 1"


@dataclass(frozen=True)
class Framework:
    command: str  # of a job that takes more options at its end
    sources: tuple[str, ...]  # patterns of files
    classes: tuple[str, ...] = ()  # whose fields are the options; without any, those of argparse are
    sections: tuple[tuple[str, str], ...] = ()  # more classes, each after the prefix of its options
    option: str = "--{} 1"


FRAMEWORKS = {
    "megatron": Framework(MEGATRON, ("megatron/training/arguments.py",)),
    "mindspeed": Framework(MEGATRON, ("mindspeed*/features_manager/**/*.py", "mindspeed_llm/training/arguments.py")),
    "mindspeed-fsdp2": Framework(
        f"torchrun train_fsdp2.py --model.model_name_or_path {MODEL}",
        ("train_fsdp2.py", "mindspeed_llm/fsdp2/utils/arguments.py"),
        ("Arguments",),
    ),
    "mindspeed-mm": Framework(
        f"torchrun mindspeed_mm/fsdp/train/trainer.py --model.model_name_or_path {MODEL}",
        ("mindspeed_mm/fsdp/params/[!i]*.py", "mindspeed_mm/fsdp/data/data_utils/func_utils/[cm]*.py"),
        ("Arguments",),
    ),
    "mindformers": Framework(
        "python run_mindformer.py --options model.model_config.type=LlamaConfig",
        (
            "mindformers/tools/register/template.py",
            "mindformers/models/llama/llama_config.py",
            "mindformers/modules/transformer/moe.py",
        ),
        ("GeneralConfig",),
        (
            ("parallel_config.", "ParallelConfig"),
            ("recompute_config.", "RecomputeConfig"),
            ("runner_config.", "RunnerConfig"),
            ("context.", "ContextConfig"),
            ("parallel.", "MsParallelConfig"),
            ("moe_config.", "MoEConfig"),
            ("model.model_config.", "LlamaConfig"),
        ),
        "{}=1",
    ),
    "transformers": Framework(TRAINER, ("transformers/training_args*.py",), ("Seq2SeqTrainingArguments",)),
    "trl": Framework(
        f"trl sft --model_name_or_path {MODEL}",
        ("trl/trainer/*_config.py", "trl/scripts/utils.py"),
        ("SFTConfig", "DPOConfig", "RewardConfig", "ModelConfig", "ScriptArguments", "DatasetMixtureConfig"),
    ),
    "llamafactory": Framework(
        f"llamafactory-cli train --model_name_or_path {MODEL}",
        ("src/llamafactory/hparams/*_args.py",),
        ("ModelArguments", "DataArguments", "FinetuningArguments", "GeneratingArguments", "TrainingArguments"),
    ),
    "llamafactory-megatron": Framework(
        f"USE_MEGATRON_BRIDGE=1 llamafactory-cli train --model_name_or_path {MODEL}",
        ("src/llamafactory/hparams/megatron_bridge_args.py",),
        ("MegatronBridgeArguments",),
    ),
    "llamafactory-v1": Framework(
        f"llamafactory-cli sft --model {MODEL}",
        ("src/llamafactory/v1/config/*_args.py", "src/llamafactory/v1/plugins/**/*.py"),
        ("ModelArguments", "DataArguments", "TrainingArguments", "SampleArguments"),
        (
            ("peft_config.", "LoraParams"),
            ("peft_config.", "FreezeParams"),
            ("quant_config.", "BnbParams"),
            ("dist_config.", "FSDPTurboParams"),
        ),
    ),
    "swift": Framework(
        f"swift sft --model {MODEL}", ("swift/arguments/**/*.py", "swift/trainers/arguments.py"), ("SftArguments",)
    ),
    "megatron-swift": Framework(
        f"megatron sft --model {MODEL}",
        ("swift/megatron/arguments/*.py", "swift/arguments/base_args/*.py"),
        ("MegatronSftArguments",),
    ),
    "internvl": Framework(
        f"{TRAINER} --conv_style internvl2_5",
        ("internvl_chat*/internvl/train/internvl_chat_finetune.py",),
        ("ModelArguments", "DataTrainingArguments"),
    ),
}


@dataclass(frozen=True)
class Class:
    file: Path
    module: ast.Module
    definition: ast.ClassDef


def argparse_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "add_argument":
            words = (each.value for each in node.args if isinstance(each, ast.Constant))
            yield from (word[2:] for word in words if isinstance(word, str) and word.startswith("--"))


def declared_fields(definition: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Each field with its annotation: those of a dataclass, plain attributes, and the arguments of __init__."""
    for node in definition.body:
        if isinstance(node, ast.AnnAssign) and "init=False" not in ast.unparse(node):
            yield ast.unparse(node.target), ast.unparse(node.annotation)
        elif isinstance(node, ast.Assign):
            yield ast.unparse(node.targets[0]), ""
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from ((argument.arg, "") for argument in node.args.args[1:])


def classes_named(classes: list[Class], name: str, user: Class) -> list[Class]:
    """The classes that a name may mean where `user` is defined. Two files may each have a class of one name."""
    home = user.file.stem
    for node in ast.walk(user.module):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    name, home = alias.name, (node.module or "").rpartition(".")[2]
    named = [each for each in classes if each.definition.name == name and each is not user]
    return [each for each in named if each.file.stem == home] or named


def is_section(kind: Class) -> bool:
    is_enum = any("Enum" in ast.unparse(base) for base in kind.definition.bases)
    return not is_enum and any(declared_fields(kind.definition))


def field_names(classes: list[Class], owner: Class, prefix: str) -> Iterator[str]:
    for base in owner.definition.bases:
        for parent in classes_named(classes, ast.unparse(base), owner):
            yield from field_names(classes, parent, prefix)
    for field, annotation in declared_fields(owner.definition):
        kinds = classes_named(classes, annotation.removeprefix("Optional[").removesuffix("]"), owner)
        sections = [kind for kind in kinds if is_section(kind)]
        for section in sections:
            yield from field_names(classes, section, f"{prefix}{field}.")
        if not sections and not field.startswith("_") and field.islower():
            yield prefix + field


def option_names(framework: Framework, folder: Path) -> list[str]:
    modules = {file: ast.parse(file.read_bytes()) for pattern in framework.sources for file in folder.glob(pattern)}
    if not framework.classes:
        return sorted({name for module in modules.values() for name in argparse_names(module)})
    classes = [
        Class(file, module, node)
        for file, module in modules.items()
        for node in ast.walk(module)
        if isinstance(node, ast.ClassDef)
    ]
    names: set[str] = set()
    for prefix, name in [("", name) for name in framework.classes] + list(framework.sections):
        for root in classes:
            if root.definition.name == name:
                names.update(field_names(classes, root, prefix))
    return sorted(names)


def is_unfamiliar(shardlab: Path, script: Path, command: str) -> bool:
    """Any other refusal shows that the option was read."""
    script.write_text(command + "\n")
    done = subprocess.run([shardlab, "import", script, "--json"], capture_output=True, text=True, check=False)
    return "is unfamiliar" in json.loads(done.stdout).get("error", {}).get("message", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shardlab", type=Path, default=Path("build/shardlab"))
    options = parser.parse_args()
    framework = FRAMEWORKS[options.framework]
    names = option_names(framework, options.folder)
    if not names:
        parser.error(f"{options.folder} has no options in {' or '.join(framework.sources)}")
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "job.sh"
        script.write_text(framework.command + "\n")
        subprocess.run([options.shardlab, "import", script], capture_output=True, check=True)
        commands = {name: f"{framework.command} {framework.option.format(name)}" for name in names}
        unfamiliar = [name for name in names if is_unfamiliar(options.shardlab, script, commands[name])]
    print("".join(f"{name}\n" for name in unfamiliar), end="")
    print(f"{len(unfamiliar)} of {len(names)} options are unfamiliar", file=sys.stderr)
    return int(bool(unfamiliar))


if __name__ == "__main__":
    sys.exit(main())
