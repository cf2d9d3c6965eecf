"""What the tests of `calibrate` share. Their measurements are emulated from figures that the fit must find again."""

import json

from binary import BinaryTest, shardlab


def scenario(framework="megatron", card="a100-80g", layers=4, seq=2048, **plan):
    return {
        "model": {"from": "llama-2-7b", "layers": layers},
        "cluster": {"card": card, "cards": 8},
        "plan": {"framework": framework, **plan},
        "train": {"seq": seq, "global_batch": 32},
    }


def fitted(result):
    return {f"{f['owner']}:{f['name']}": f["after"] for f in result["figures"] if f["status"] == "fitted"}


class CalibrateTest(BinaryTest):
    def setUp(self):
        self.folder = self.new_folder()

    def save(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        return str(self.folder / name)

    def save_runs(self, rows):
        return self.save("runs.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def estimate(self, job, *words):
        return self.document("estimate", self.save("estimated.json", json.dumps(job)), *words)

    def assert_refused(self, words, *fragments):
        self.assert_one_error(shardlab("calibrate", *words), *fragments)
