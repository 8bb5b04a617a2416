import gzip
import json
import resource
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import yaml
from typer.testing import CliRunner

from benchmarks.checker import OVER_LIMITS
from node_labeler_cli.assets import ROOT
from node_labeler_cli.main import app

BAD = "# a comment\nnode-label: [node-role.kubernetes.io/web=true]\n"


def check(*arguments, stdin=""):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], input=stdin, catch_exceptions=False)


def test_a_finding_gives_the_place_the_line_the_effect_and_the_fix():
    run = check("-", stdin=BAD)
    assert run.exit_code == 1
    parts = ["-:2: node-role.kubernetes.io/web", "2 | node-label: [node-role", "would exit", "Value=web=true"]
    assert all(part in run.stdout for part in parts)


def test_a_folder_is_read_whatever_its_files_are_called_and_no_bad_file_stops_it(tmp_path):
    files = {
        "a.png": "\0\0\0\1",
        "b": "node-label: [",
        "deep/no extension": BAD,
        "notes.md": BAD,
        ".git/x": BAD,
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "loop").symlink_to(tmp_path)

    run = check(tmp_path / "missing", tmp_path, "--format", "json")

    report = json.loads(run.stdout)
    assert [(Path(each["path"]).name, each["line"]) for each in report["findings"]] == [("no extension", 2)]
    assert [Path(each["path"]).name for each in report["unchecked"]] == ["missing", "b"]
    assert run.exit_code == 2


def test_a_packed_file_in_a_folder_is_skipped_only_if_it_is_binary(tmp_path):
    (tmp_path / "chart.tgz").write_bytes(gzip.compress(b"chart/values.yaml".ljust(512, b"\0") + b"a: b"))
    (tmp_path / "damaged.gz").write_bytes(gzip.compress(BAD.encode())[:-4])
    (tmp_path / "twice.gz").write_bytes(gzip.compress(gzip.compress(BAD.encode())))

    report = json.loads(check(tmp_path, "--format", "json").stdout)

    assert [Path(each["path"]).name for each in report["findings"]] == ["twice.gz"]
    assert [Path(each["path"]).name for each in report["unchecked"]] == ["damaged.gz"]


def test_unchecked_alone_fails_only_under_strict():
    assert [
        check("-", *flags, stdin="kubelet --node-labels=$X").exit_code for flags in ([], ["--strict"])
    ] == [0, 1]


def test_allow_protected_agrees_with_the_stack():
    tags = "tags: {'node-labeler:roles': etcd}"
    assert [check("-", *flags, stdin=tags).exit_code for flags in ([], ["--allow-protected", "etcd"])] == [
        1,
        0,
    ]


def test_github_annotations_keep_a_file_name_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a,line=9::b%\n").write_text(BAD)
    (annotation,) = check(".", "--format", "github").stdout.splitlines()
    assert annotation.startswith(
        "::error file=a%2Cline=9%3A%3Ab%25%0A,line=2,title=node-role.kubernetes.io/web::"
    )


def test_the_pre_commit_hook_runs_the_check_with_neither_boto3_nor_kubernetes(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (tmp_path / "config").write_text(BAD)
    script = (
        "import sys; sys.modules.update(boto3=None, kubernetes=None); "
        "from node_labeler_cli.main import app; app()"
    )
    command = [sys.executable, "-c", script, *shlex.split(hook["entry"])[1:], "config"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout[:9]) == (1, "config:2:")


def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path):
    for name, (make, _) in OVER_LIMITS.items():
        (tmp_path / name).write_bytes(make())
    command = [Path(sys.executable).with_name("node-labeler"), "check", "--format", "json", *OVER_LIMITS]
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (2**29, 2**29)) if sys.platform == "linux" else None
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap, timeout=300)
    last = {each["path"]: each["why"] for each in json.loads(done.stdout)["unchecked"]}
    assert {name: word in last.get(name, "") for name, (_, word) in OVER_LIMITS.items()} == dict.fromkeys(
        OVER_LIMITS, True
    )
