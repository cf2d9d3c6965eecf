"""Tests of `shardlab lengths`.

The tokenizer makes a token of each word, and the chat template puts one before a turn and one after it. So a turn of
n words is n + 2 tokens, and an answer of n words bears a loss on n + 1.
"""

import contextlib
import gzip
import importlib.util
import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from shardlab.errors import InputError
from shardlab.progress import Progress
from shardlab.samples import Lengths, lengths, lengths_file, records
from shardlab.samples.command import main

HAS_EXTRA = all(importlib.util.find_spec(name) for name in ("tokenizers", "jinja2"))

TEMPLATE = """\
{% for m in messages %}
<{{ m.role }}> {{ m.content }} </s>
{% endfor %}
{% if add_generation_prompt %}<assistant> {% endif %}"""

TOOL_TEMPLATE = """\
{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}
{% for m in messages %}
<{{ m.role }}> {{ m.content }}
{% for call in m.tool_calls %}{{ call.function.name }} {{ call.function.arguments.x }} {% endfor %}</s>
{% endfor %}
{% if add_generation_prompt %}<assistant> {% endif %}"""

# Like Qwen3's, it drops the thoughts of earlier turns.
THINKING_TEMPLATE = TEMPLATE.replace("m.content", "m.content if loop.last else m.content.split('</think>')[-1]")

ALPACA = {"instruction": "a b", "input": "c", "output": "d e f g"}  # 5 + 6 tokens, and 5 bear a loss
COLUMNS = {"prompt": "instruction", "query": "input", "response": "output", "history": "history"}
FACTORY_JOB = "stage: sft\nfinetuning_type: lora\ntemplate: qwen\nmodel_name_or_path: model\n"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 256,
    "max_position_embeddings": 4096,
}
SPECIAL = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
OPENED = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
TOKENIZER = {
    "version": "1.0",
    # No count may heed these two.
    "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
    "padding": {"strategy": {"Fixed": 64}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"},
    "added_tokens": [{"id": 1, "content": "<s>", **SPECIAL}, {"id": 2, "content": "</s>", **SPECIAL}],
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": OPENED,
        "pair": [*OPENED, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
    },
    "model": {"type": "WordLevel", "vocab": {"?": 0, "<s>": 1, "</s>": 2}, "unk_token": "?"},
}


def chat(*texts: Any) -> list[dict[str, Any]]:
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def words(count: int) -> dict[str, str]:
    """A text of that many tokens, with its <s> and </s>."""
    return {"text": "a " * (count - 2)}


def write(name: str, content: Any) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".jsonl") and isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def write_model(folder: str, template: Any = TEMPLATE) -> None:
    write(f"{folder}/tokenizer.json", TOKENIZER)
    config = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": template}
    write(f"{folder}/tokenizer_config.json", config)
    write(f"{folder}/config.json", CONFIG)


def rows(result: Lengths) -> list[tuple[int, int]]:
    return list(zip(result.lengths, result.prompts, strict=True))


def measured(*samples: Any, **options: Any) -> Lengths:
    return lengths(write("data.jsonl", list(samples)), tokenizer="model", **options)


def written(name: str) -> list[tuple[int, ...]]:
    return [tuple(map(int, line.split(","))) for line in Path(name).read_text().splitlines()[1:]]


def command(*argv: str) -> tuple[int, str, str]:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        return main(list(argv)), out.getvalue(), err.getvalue()


@unittest.skipUnless(HAS_EXTRA, "needs shardlab[lengths]")
class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(folder.name)
        write_model("model")

    def assert_noted(self, result: Lengths, text: str) -> None:
        self.assertIn(text, "\n".join(result.notes))

    def refusal(self, pattern: str, files: Any, tokenizer: str | None = "model", **options: Any) -> InputError:
        with self.assertRaisesRegex(InputError, pattern) as caught:
            lengths(files, tokenizer=tokenizer, **options)
        return caught.exception


class Formats(InFolder):
    def test_one_sample_in_every_form(self) -> None:
        parts = [{"type": "text", "text": "a b "}, {"type": "text", "text": "c"}]
        for sample in (
            ALPACA,
            {"query": "a b c", "response": "d e f g"},
            {"input": "a b c", "output": "d e f g"},
            {"messages": chat("a b c", "d e f g")},
            {"messages": json.dumps(chat("a b c", "d e f g"))},
            {"messages": chat(parts, "d e f g")},
            {"messages": None, **ALPACA},
            {"conversations": [{"from": "human", "value": "a b c"}, {"from": "gpt", "value": "d e f g"}]},
            {"conversation": [{"human": "a b c", "assistant": "d e f g"}]},
            {"prompt": chat("a b c"), "completion": chat("", "d e f g")[1:]},
        ):
            with self.subTest(sample):
                self.assertEqual(rows(measured(sample)), [(11, 6)])

    def test_system_and_history(self) -> None:
        self.assertEqual(rows(measured(ALPACA | {"system": "s", "history": [["q", "r r"]]})), [(21, 13)])

    def test_a_masked_answer_is_prompt(self) -> None:
        messages = chat("a", "b b", "c", "d")
        messages[1]["loss"] = False
        self.assertEqual(rows(measured({"messages": messages})), [(13, 11)])

    def test_plain_text_takes_no_template(self) -> None:
        self.assertEqual(rows(measured({"text": "a b c"}, {"messages": chat("", "a b c")[1:]})), [(5, 0)] * 2)
        self.assertEqual(lengths(write("a.txt", "a b\n\nc\n"), tokenizer="model").lengths, (4, 3))

    def test_pairs_alternate_and_score_only_the_last_answer(self) -> None:
        opening, chosen, rejected = chat("q", "r", "a"), chat("q", "r", "a", "b b"), chat("q", "r", "a", "c")
        history = {"history": [["q", "r"]]}
        for sample in (
            {"instruction": "a", "chosen": "b b", "rejected": "c", **history},
            {"query": "a", "response": "b b", "rejected_response": "c", **history},
            {"conversations": opening, "chosen": chosen[-1], "rejected": rejected[-1]},
            {"messages": chosen, "rejected_response": "c"},
            {"messages": chosen, "rejected_messages": rejected},
            {"prompt": opening, "chosen": chosen[-1:], "rejected": rejected[-1:]},
            {"prompt": "q", "chosen": chosen, "rejected": rejected},
            {"chosen": chosen, "rejected": rejected},
        ):
            with self.subTest(sample):
                self.assertEqual(rows(measured(sample)), [(13, 10), (12, 10)])

    def test_tools_in_every_form(self) -> None:
        write_model("model", TOOL_TEMPLATE)
        call = {"name": "f", "arguments": {"x": "1 2"}}
        openai_call = {"type": "function", "function": {"name": "f", "arguments": '{"x": "1 2"}'}}
        question, answer = chat("a", "b")
        for calling, result in (
            ({"from": "function_call", "value": json.dumps(call)}, {"from": "observation", "value": "r"}),
            ({"role": "tool_call", "content": json.dumps(call)}, {"role": "tool_response", "content": "r"}),
            ({"role": "assistant", "content": None, "tool_calls": [openai_call]}, {"role": "tool", "content": "r"}),
        ):
            with self.subTest(calling):
                sample = {"messages": [question, calling, result, answer], "tools": '[{"name": "f"}]'}
                self.assertEqual(rows(measured(sample)), [(1 + 3 + 5 + 3 + 3, 9)])

    def test_tools_count_as_json_under_a_template_without_them(self) -> None:
        result = measured(ALPACA | {"tools": [{"name": "f"}]})  # {"type": "function", "function": {"name": "f"}}
        self.assertEqual(rows(result), [(11 + 7, 6 + 7)])
        self.assert_noted(result, "no form for tools")

    def test_images_count_and_bear_no_loss(self) -> None:
        marked = {"messages": chat("<image> a <image>", "b"), "images": ["1.jpg", "2.jpg"]}
        parts = {"messages": chat([{"type": "image_url", "image_url": {}}, {"type": "text", "text": "a"}], "b")}
        html = {"messages": chat("<image> a", "b")}
        self.assertEqual(rows(measured(marked, parts, html)), [(518, 516), (262, 260), (7, 5)])
        self.assertEqual(rows(measured(marked, image_tokens=10)), [(26, 24)])
        self.assert_noted(measured({"messages": chat("<video> a", "b"), "videos": ["1.mp4"]}), "are not counted")

    def test_what_is_left_out_is_said(self) -> None:
        result = measured(ALPACA | {"id": 1}, ALPACA | {"output": None}, ALPACA | {"output": None})
        self.assertEqual(result.count, 1)
        self.assert_noted(result, "it has no answer (2 records, the first at data.jsonl:2)")
        self.assert_noted(result, 'no use is made of "id"')
        self.refusal("no sample is left.*no turn of the assistant", write("a.jsonl", [{"messages": chat("a")}]))

    def test_bad_records_are_placed(self) -> None:
        for sample, reason in (
            ({"foo": 1}, 'the keys \\["foo"\\]; expected messages'),
            (7, "expected an object"),
            ({"instruction": "a"}, "expected messages"),
            ({"messages": [{"role": "narrator", "content": "a"}]}, "narrator"),
            ({"messages": chat("a", {"b": 1})}, "expected text"),
            (ALPACA | {"history": ["a"]}, "history"),
            (ALPACA | {"output": "\ud83d"}, "surrogate"),
            ({"prompt": "a", "chosen": "b", "rejected": "c"}, "pairs and single samples are mixed"),
        ):
            with self.subTest(reason):
                error = self.refusal(f"^a.jsonl:2: .*{reason}", write("a.jsonl", [ALPACA, sample]))
                self.assertEqual((error.file, error.line), ("a.jsonl", 2))
        self.refusal("^a.json:7, item 2: ", write("a.json", [ALPACA, {"foo": 1}]))


class Files(InFolder):
    def test_as_people_save_them(self) -> None:
        line, array = json.dumps(ALPACA | {"input": "中"}, ensure_ascii=False), json.dumps([ALPACA] * 2, indent=2)
        for name, content in {
            "windows.jsonl": f"\ufeff{line}\r\n\r\n{line}".encode(),
            "joined.jsonl": f"\ufeff{line}\n".encode() * 2,
            "wide.jsonl": f"{line}\r\n{line}\r\n".encode("utf-16"),
            "lines.json": f"{line}\n{line}\n",
            "lines.txt": f"{line}\n{line}\n",
            "array.jsonl": array,
            "pretty.json": json.dumps(ALPACA, indent=2) * 2,
            "packed.json.gz": gzip.compress(array.encode()),
            "no_suffix": array,
        }.items():
            for chunk in (1, 1 << 20):
                with self.subTest(name, chunk=chunk), mock.patch.object(records, "_CHUNK", chunk):
                    self.assertEqual(rows(lengths(write(name, content), tokenizer="model")), [(11, 6)] * 2)

    def test_broken_files(self) -> None:
        line = json.dumps(ALPACA)
        for name, content, reason in (
            ("a.jsonl", f"{line}\n\n{line[:-1]}\n{line}\n", ":3: not JSON"),
            ("a.jsonl", f"{line}\n{line[:-1]}", ":2: the file ends inside"),
            ("a.json", f"[\n{line},\n", "ends inside its array, after item 1"),
            ("a.json", f"[\n{line}\n{line}]", ":3: not JSON: expected , or ]"),
            ("a.jsonl", f'{line}\n{{"text": "中文"}}'.encode("gbk"), ":2: this is not UTF-8"),
            ("a.jsonl.gz", gzip.compress(line.encode())[:-9], "cannot be read"),
            ("a.json", "[]", "no records"),
            ("a.parquet", b"PAR1", "only JSON and JSONL"),
        ):
            with self.subTest(reason):
                self.refusal(reason, write(name, content))
        self.refusal("no such file", "missing.json")

    def test_a_folder(self) -> None:
        for name, content in {"b.jsonl": [words(4)], "a.json": [words(3)], "README.md": "a"}.items():
            write(f"shards/{name}", content)
        result = lengths([Path("shards"), "model"])
        self.assertEqual(result.lengths, (3, 4))
        self.assert_noted(result, "no use is made of README.md")


class Templates(InFolder):
    def test_where_a_template_is_kept(self) -> None:
        opened = "{{ bos_token }} " + TEMPLATE
        write_model("model", [{"name": "default", "template": opened}])
        self.assertEqual(rows(measured(ALPACA)), [(12, 7)])
        write_model("model", None)
        result = measured(ALPACA)
        self.assertEqual(rows(result), [(1 + 3 + 4 + 1, 4)])
        self.assert_noted(result, "no chat template")
        write("model/chat_template.json", {"chat_template": opened})
        self.assertEqual(rows(measured(ALPACA)), [(12, 7)])
        write("model/chat_template.jinja", "{%- generation %}" + TEMPLATE + "{% endgeneration -%}")
        self.assertEqual(rows(measured(ALPACA)), [(11, 6)])

    def test_a_template_that_rewrites_earlier_turns(self) -> None:
        write_model("model", THINKING_TEMPLATE)
        write("data.jsonl", [{"messages": chat("a", "<think> t </think> b", "c", "<think> t </think> d")}])
        result = lengths("data.jsonl", tokenizer="model")
        self.assertEqual(rows(result), [(3 + 3 + 3 + 6, 8)])
        self.assert_noted(result, "drops the reasoning")

    def test_a_template_without_a_system_turn(self) -> None:
        write_model("model", "{{ raise_exception('no') if messages[0].role == 'system' }}" + TEMPLATE)
        self.assertEqual(rows(measured(ALPACA | {"system": "s"})), [(12, 7)])

    def test_a_template_that_takes_only_parts(self) -> None:
        write_model("model", TEMPLATE.replace("m.content", "m.content[0].text"))
        self.assertEqual(rows(measured(ALPACA)), [(11, 6)])

    def test_bad_templates_and_tokenizers(self) -> None:
        data = write("data.jsonl", [ALPACA])
        for template, reason in (
            ("{% if %}", "line 1 of the chat template"),
            ("{{ messages.append(1) }}", "unsafe"),
            ("{{ raise_exception('too long') if messages[0].content == 'a b\nc' }}" + TEMPLATE, "jsonl:1: .*too long"),
        ):
            write_model("model", template)
            self.refusal(reason, data)
        self.refusal("not a tokenizer.json", data, tokenizer=data)
        Path("model/tokenizer.json").unlink()
        self.refusal("no tokenizer.json here", data)
        self.refusal("pass --tokenizer", data, tokenizer=None)

    def test_hub_ids_are_found_in_the_caches(self) -> None:
        write_model("hf/models--org--a/snapshots/1", None)
        write_model("hf/models--org--a/snapshots/2")
        write("hf/models--org--a/refs/main", "2")
        write_model("ms/models/org/b1___5")
        data = write("data.jsonl", [ALPACA])
        with mock.patch.dict(os.environ, HF_HUB_CACHE="hf", MODELSCOPE_CACHE="ms"):
            for name in ("org/a", "org/b1.5"):
                self.assertEqual(lengths(data, tokenizer=name).lengths, (11,))
            self.refusal("nothing is downloaded", data, tokenizer="org/c")


class Jobs(InFolder):
    def factory(self, samples: list[Any], entry: dict[str, Any] | None = None, options: str = "") -> Lengths:
        write("data/dataset_info.json", {"mine": {"file_name": "a.json", "columns": COLUMNS} | (entry or {})})
        write("data/a.json", samples)
        job = FACTORY_JOB.replace("stage: sft\n", "" if "stage" in options else "stage: sft\n")
        return lengths(write("job.yaml", f"{job}dataset: mine\n{options}"))

    def test_factory_reads_only_the_columns_of_its_entry(self) -> None:
        result = self.factory([ALPACA | {"system": "s"}])
        self.assertEqual(rows(result), [(11, 6)])
        self.assert_noted(result, 'no use is made of "system"')
        columns = {"prompt": "instruction", "response": "output", "system": "s"}
        self.assertEqual(rows(self.factory([ALPACA | {"s": "x"}], {"columns": columns})), [(13, 8)])

    def test_factory_tags_and_order(self) -> None:
        tags = {"role_tag": "who", "content_tag": "says", "user_tag": "Q", "assistant_tag": "A"}
        question, answer = {"who": "Q", "says": "a"}, {"who": "A", "says": "b"}
        samples = [{"talk": [question, answer]}, {"talk": [question, question, answer]}]
        result = self.factory(samples, {"formatting": "sharegpt", "columns": {"messages": "talk"}, "tags": tags})
        self.assertEqual(rows(result), [(6, 4)])
        self.assert_noted(result, "left out")

    def test_factory_ranking_and_pretraining(self) -> None:
        entry = {"ranking": True, "columns": {"prompt": "q", "chosen": "c", "rejected": "r"}}
        self.assertEqual(rows(self.factory([{"q": "a", "c": "b b", "r": "c"}], entry, "stage: dpo")), [(7, 4), (6, 4)])
        self.assertEqual(rows(self.factory([words(9)], {"columns": {"prompt": "text"}}, "stage: pt")), [(9, 0)])
        with self.assertRaisesRegex(InputError, "trains on pairs"):
            self.factory([ALPACA], options="stage: dpo")

    def test_factory_options(self) -> None:
        samples = [ALPACA, ALPACA | {"history": [["q", "r"]]}]
        self.assertEqual(self.factory(samples, options="max_samples: 1").lengths, (11,))
        self.assertEqual(self.factory(samples, {"num_samples": 4}).lengths, (11, 11, 17, 17))
        self.assertEqual(self.factory(samples, {"num_samples": 4}, "max_samples: 3").count, 3)
        self.assertEqual(self.factory(samples, options="train_on_prompt: true").prompts, (0, 0))
        self.assertEqual(self.factory(samples, options="mask_history: true").prompts, (6, 12))
        self.assertEqual(self.factory(samples, options="default_system: be brief").lengths, (15, 21))
        result = self.factory(samples, options="cutoff_len: 11")
        self.assertEqual((result.lengths, result.over_cutoff, result.share_over_cutoff), ((11, 17), 1, 0.5))

    def test_factory_keeps_earlier_thoughts(self) -> None:
        write_model("model", THINKING_TEMPLATE)
        sample = {"instruction": "c", "output": "d", "history": [["a", "<think> t </think> b"]]}
        self.assertEqual(rows(self.factory([sample])), [(15, 8)])

    def test_factory_refusals(self) -> None:
        with self.assertRaisesRegex(InputError, "hf_hub_url org/set; nothing is downloaded"):
            self.factory([ALPACA], {"hf_hub_url": "org/set"})
        self.assertEqual(lengths(["job.yaml", "data/a.json"]).lengths, (11,))
        self.refusal("did you mean mine", write("job.yaml", FACTORY_JOB + "dataset: mien"))
        self.refusal("elsewhere/dataset_info.json", write("j.yaml", FACTORY_JOB + "dataset: a\ndataset_dir: elsewhere"))

    def test_paths_start_above_the_job(self) -> None:
        write_model("repo/weights")
        write("repo/data/dataset_info.json", {"a": {"file_name": "a"}, "b": {"file_name": "a/1.jsonl"}})
        write("repo/data/a/1.jsonl", [ALPACA])
        write("repo/data/a/2.jsonl", [ALPACA])
        job = write("repo/examples/job.yaml", FACTORY_JOB.replace(": model", ": weights") + "dataset: a, b")
        self.assertEqual(lengths(job).count, 3)

    def test_swift(self) -> None:
        write("a.jsonl", [{"q": "a", "response": "b"}] * 5)
        write("b.jsonl", [ALPACA])
        script = "swift sft --model model --dataset $FIRST 'a.jsonl#2' --system 'be brief' --max_length 12 \\\n"
        job = write("sft.sh", script + """  --columns '{"q": "query"}'\n""")
        result = lengths(job, set={"script.FIRST": "b.jsonl"}, out="l.txt")
        self.assertEqual((rows(result), result.over_cutoff), ([(15, 10), (10, 8), (10, 8)], 1))
        self.assertEqual(
            result.next_command, "shardlab estimate sft.sh --set script.FIRST=b.jsonl --set train.lengths=l.txt"
        )
        self.refusal("org/set.*nothing is downloaded", job, set=["script.FIRST=org/set#9"])
        self.refusal("script.FIRST", job)
        trailing = write("more.sh", "swift sft --model model --dataset b.jsonl $MORE\n")
        self.assertIn("never sets $MORE", " ".join(lengths(trailing).notes))
        self.refusal("expected script.NAME", job, set=["plan.tp=2"])

    def test_swift_yaml(self) -> None:
        write("a.jsonl", [{"q": "a", "r": "b", "history": [["c", "d"]]}])
        options = "model: model\ntuner_type: lora\ndataset: [a.jsonl]\ncolumns: {q: query, r: response}\n"
        self.assertEqual(rows(lengths(write("sft.yaml", options + "loss_scale: last_round"))), [(12, 10)])

    def test_trl_scores_everything_but_a_prompt(self) -> None:
        write("a.jsonl", [{"messages": chat("a", "b")}, {"prompt": "a b ", "completion": "c"}])
        script = "trl sft --model_name_or_path model --dataset_name a.jsonl"
        self.assertEqual(rows(lengths(write("sft.sh", script))), [(6, 0), (5, 3)])
        self.assertEqual(lengths(write("sft.sh", script + " --assistant_only_loss")).prompts, (4, 3))


class Output(InFolder):
    def test_figures_and_progress(self) -> None:
        seen: list[Progress] = []
        result = measured(*map(words, range(3, 1003)), set={"train.seq": 992}, progress=seen.append)
        figures = (result.count, result.mean, result.median, result.p90, result.p99, result.max, result.over_cutoff)
        self.assertEqual(figures, (1000, 502.5, 502, 902, 992, 1002, 10))
        self.assertEqual(result.longest_at, "data.jsonl:1000")
        self.assertEqual((seen[0].total, seen[-1]), (None, Progress(stage="measuring", done=1000, total=1000)))
        self.assertEqual(sorted(path.name for path in Path().iterdir()), ["data.jsonl", "model"])

    def test_the_file_is_shuffled_alike_each_time(self) -> None:
        result = measured(*map(words, range(3, 50)), out="l.txt")
        first = written("l.txt")
        self.assertNotEqual(first, rows(result))
        self.assertEqual(sorted(first), rows(result))
        lengths("data.jsonl", tokenizer="model", out="l.txt")
        self.assertEqual(written("l.txt"), first)

    def test_past_the_limit_the_longest_pair_stays(self) -> None:
        pairs = [{"prompt": "a", "chosen": "b " * count, "rejected": "c"} for count in range(2, 99)]
        for limit in ({"MOST_LINES": 5}, {"MOST_BYTES": 50}):
            with mock.patch.dict(vars(lengths_file), limit):
                result = measured(*pairs, out="l.txt")
            self.assertEqual((result.count, written("l.txt")[1::2]), (194, [(6, 4)] * 2))
            self.assertIn((103, 4), written("l.txt"))
            self.assert_noted(result, "a random 4")

    def test_only_a_file_of_lengths_is_replaced(self) -> None:
        data = write("data.jsonl", [ALPACA])
        Path("link").symlink_to(data)
        for out in (data, "link", "model/config.json", write("numbers.csv", "1,2\n"), "model", "missing/l.txt"):
            with self.subTest(out):
                self.refusal("choose another --out", data, out=out)
        measured(ALPACA, out="l.txt")
        self.refusal("not JSON", write("bad.jsonl", "{a}"), out="l.txt")
        with mock.patch.object(Path, "replace", side_effect=OSError(28, "No space left on device")):
            self.assertEqual(command(write("b.jsonl", [words(5)]), "model", "--out", "l.txt")[0], 1)
        self.assertEqual((written("l.txt"), list(Path().glob(".*"))), ([(11, 6)], []))

    def estimate(self, result: Lengths, *more: str) -> str:
        argv = [os.environ["SHARDLAB"], *shlex.split(result.next_command or "")[1:], *more]
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout + done.stderr

    def test_estimate_takes_the_file(self) -> None:
        job = write("job.yaml", FACTORY_JOB + "cutoff_len: 16\nbf16: true\n")
        data = write("data.jsonl", [ALPACA, words(16), words(17)])
        for out in ("l.txt", "12", "[my] lengths's #1.txt"):
            with self.subTest(out):
                self.assertIn("1 of 3 samples are cut", self.estimate(lengths([job, data], out=out)))
        self.assertIn("Fits", self.estimate(measured({"prompt": "a", "chosen": "b", "rejected": "c"}, out="l.txt")))

    def test_estimate_takes_text_beside_images(self) -> None:
        job = write("job.yaml", FACTORY_JOB.replace(": model", ": Qwen/Qwen2.5-VL-7B-Instruct") + "bf16: true\n")
        data = write("data.jsonl", [ALPACA, ALPACA | {"images": ["a.jpg"]}])
        result = lengths([job, data], tokenizer="model", out="l.txt")
        self.assertEqual((result.lengths, sorted(written("l.txt"))), ((11, 267), [(257, 252), (267, 262)]))
        self.assert_noted(result, "raises 1 shorter")
        self.assertIn("Fits", self.estimate(result))


class Command(InFolder):
    def test_text_leads_with_the_answer_and_ends_with_the_next_command(self) -> None:
        code, out, err = command(write("a.jsonl", [ALPACA]), "--tokenizer", "model", write("b.jsonl", [words(5)]))
        self.assertEqual((code, err), (0, ""))
        self.assertEqual(out.splitlines()[0], "2 samples of 8 tokens on average, and 11 at most.")
        self.assertRegex(out, r"shardlab estimate .* --set train.lengths=lengths.txt\n$")

    def test_standard_input_and_json(self) -> None:
        stream = io.TextIOWrapper(io.BufferedReader(io.BytesIO(gzip.compress(json.dumps(ALPACA).encode()))))
        with mock.patch.object(sys, "stdin", stream):
            code, out, _ = command("-", "--tokenizer=model", "--json")
        self.assertEqual((code, json.loads(out)["schema"], json.loads(out)["max"], stream.closed), (0, 1, 11, False))

    def test_errors(self) -> None:
        code, out, err = command(write("a.jsonl", "\n{a}"), "--tokenizer", "model", "--json")
        error = json.loads(out)["error"]
        self.assertEqual((code, error["file"], error["line"]), (2, "a.jsonl", 2))
        self.assertEqual(err, f"shardlab: error: {error['message']}\n")
        for argv in ([], ["a.jsonl", "--token", "model"], ["a.jsonl", "--image-tokens", "-1"]):
            code, out, err = command(*argv)
            self.assertEqual((code, out, err.count("\n")), (2, "", 1))
        self.assertIn("Examples:", command("--help")[1])

    def test_without_the_extra(self) -> None:
        with mock.patch.dict(sys.modules, tokenizers=None):
            code, _, err = command(write("a.jsonl", [ALPACA]), "--tokenizer", "model")
        self.assertEqual(code, 1)
        self.assertIn("pip install 'shardlab[lengths]'", err)


class Import(unittest.TestCase):
    def test_the_extra_is_not_imported(self) -> None:
        check = "import sys, shardlab.samples; assert not {'tokenizers', 'jinja2'} & sys.modules.keys()"
        subprocess.run([sys.executable, "-c", check], check=True)


if __name__ == "__main__":
    unittest.main()
