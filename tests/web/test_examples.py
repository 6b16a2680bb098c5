"""Every file under docs/examples prints what its README says."""

import subprocess
import unittest

from dev import ROOT, Tenant, environment

EXAMPLES = ROOT / "docs/examples"
RUNNERS = {".sh": "sh", ".py": "python", ".mjs": "node"}


class Examples(unittest.TestCase):
    def test_each_works_twice_over_and_fails_with_a_bad_key(self) -> None:
        promised = (EXAMPLES / "README.md").read_text().split("```text\n")[1].split("```")[0]
        key = Tenant().key
        examples = [path for path in EXAMPLES.iterdir() if path.suffix != ".md"]
        self.assertEqual({path.suffix for path in examples}, set(RUNNERS))
        for path in examples:
            with self.subTest(path.name):
                first, second, refused = (
                    subprocess.run(
                        [RUNNERS[path.suffix], path],
                        env=environment() | {"PENSTOCK_API_KEY": given},
                        capture_output=True,
                        text=True,
                        timeout=120,
                    )
                    for given in (key, key, "ss_admin_wrong")
                )
                for ran in (first, second):
                    self.assertEqual((ran.returncode, ran.stdout), (0, promised), ran.stderr)
                self.assertNotEqual(refused.returncode, 0)
