"""Compares the masker with gitleaks. See "Masking" in doc/benchmarks.md.

    python3 bench/masking.py GITLEAKS RULES

GITLEAKS is the program and RULES its config/gitleaks.toml. The samples are drawn and masked by a test of the core.
"""

import collections
import json
import os
import pathlib
import subprocess
import sys
import tempfile


def scan(gitleaks, rules, samples, folder):
    """What gitleaks reports of each sample."""
    folder.mkdir()
    for number, sample in enumerate(samples):
        # Some of its rules apply only to files of one type.
        suffix = "yaml" if "kind: Secret" in sample["text"] else "nuget.config" if "<add " in sample["text"] else "txt"
        (folder / f"{number}.{suffix}").write_text(sample["text"] + "\n", encoding="utf-8")
    report = folder.with_suffix(".report")
    options = ["--config", rules, "--report-format", "json", "--report-path", report, "--max-decode-depth", "2"]
    subprocess.run([gitleaks, "dir", folder, *options, "--exit-code", "0", "--log-level", "error"], check=True)
    findings = [[] for _ in samples]
    for finding in json.loads(report.read_text(encoding="utf-8")):
        findings[int(pathlib.Path(finding["File"]).name.split(".")[0])].append(finding)
    return findings


def main(gitleaks, rules):
    with tempfile.TemporaryDirectory() as folder:
        test = ["cargo", "test", "--quiet", "-p", "cch-core", "--lib", "mask::samples"]
        subprocess.run(test, env={**os.environ, "CCH_SAMPLES": folder}, stdout=sys.stderr, check=True)
        rows = collections.defaultdict(collections.Counter)
        for name in ["secrets", "harmless"]:
            samples = json.loads(pathlib.Path(folder, f"{name}.json").read_text(encoding="utf-8"))
            for sample, findings in zip(samples, scan(gitleaks, rules, samples, pathlib.Path(folder, name))):
                if sample["secrets"]:
                    ours, theirs = any(secret in sample["masked"] for secret in sample["secrets"]), not findings
                else:
                    ours, theirs = sample["masked"] != sample["text"], bool(findings)
                rows[sample["group"]].update(texts=1, ours=int(ours), theirs=int(theirs))
    print("| Group | Texts | Wrong, ours | Wrong, gitleaks |\n| --- | ---: | ---: | ---: |")
    for group, row in rows.items():
        print(f"| {group} | {row['texts']} | {row['ours']} | {row['theirs']} |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
