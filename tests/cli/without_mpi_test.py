"""Only a launcher makes shardlab load Open MPI."""

import os

from binary import TINY, BinaryTest, shardlab


class WithoutMpi(BinaryTest):
    def setUp(self):
        folder = self.new_folder()
        (folder / "libmpi.so.40").write_text("The loader finds this first, and cannot load it.")
        self.environment = {**os.environ, "LD_LIBRARY_PATH": str(folder)}

    def test_one_process_trains_as_several_do(self):
        alone = self.document("run", *TINY, env=self.environment)
        self.assertEqual(alone["weights_digest"], self.document("run", *TINY, ranks=2)["weights_digest"])

    def test_a_launched_run_says_what_to_install(self):
        if "CONDA_PREFIX" in os.environ:
            self.skipTest("the program's own search path has conda's library")
        done = shardlab("run", *TINY, "--json", env={**self.environment, "PMIX_RANK": "0"})
        self.assert_one_error(done, "libmpi.so.40", "apt-get install openmpi-bin", "leave mpirun out", status=1)

    def test_another_mpis_launcher_is_refused_and_estimates_once(self):
        first, second = ({**self.environment, "PMI_RANK": rank, "PMI_SIZE": "2"} for rank in "01")
        self.assert_one_error(shardlab("run", *TINY, env=first), "MPICH", "Open MPI's mpirun", status=1)
        self.assertIn("Fits", self.output("estimate", "tiny-llama", env=first))
        self.assertEqual(self.output("estimate", "tiny-llama", env=second), "")

    def test_such_a_launcher_may_start_one_process(self):
        run = self.document("run", *TINY, env={**self.environment, "PMI_RANK": "0", "PMI_SIZE": "1"})
        self.assertEqual(run["status"], "completed")
