"""The command around the layer's build. tests/stack/test_layer.py packages a real layer and runs it."""

import errno
import os
import re
import runpy
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cfnlint.decode import cfn_yaml
from hatchling.builders.wheel import WheelBuilder
from typer.testing import CliRunner

import stack_template
from node_labeler import __version__
from node_labeler_cli.assets import LAYER_BUILD, ROOT
from node_labeler_cli.main import app
from node_labeler_cli.package import layer
from node_labeler_cli.package.index import pip_environment

NAMES = ["launch.zip", "layer.zip", "sweep.zip", "template.yaml"]
SHIPPED = "node_labeler_cli/shipped/"


def package(output):
    return CliRunner().invoke(app, ["package", "--output", str(output)], catch_exceptions=False)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    """Without this, the machine's own index would be used."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "LAMBDA_PYTHON"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")


@pytest.fixture
def builds(monkeypatch):
    """Stand in for the slow build. Each layer differs from the last."""
    made = []

    def build(folder):
        made.append(folder)
        (folder / "module.py").write_text(f"build = {len(made)}")

    monkeypatch.setattr("node_labeler_cli.package.build.build_layer", build)
    return made


def test_the_template_differs_from_the_reference_only_in_where_the_code_is(builds, tmp_path):
    output = tmp_path / "new" / "a folder"
    assert package(output).exit_code == 0
    assert sorted(files(output)) == NAMES
    expected = stack_template.source()
    resources = expected["Resources"]
    del resources["LabelerLayer"]["Metadata"]
    resources["LabelerLayer"]["Properties"]["ContentUri"] = "layer.zip"
    resources["LaunchFunction"]["Properties"]["CodeUri"] = "launch.zip"
    resources["SweepFunction"]["Properties"]["CodeUri"] = "sweep.zip"
    assert cfn_yaml.load(str(output / "template.yaml")) == expected


def test_the_zips_hold_no_time_and_anyone_can_read_their_files(builds, tmp_path):
    package(tmp_path)
    for name in NAMES[:3]:
        with zipfile.ZipFile(tmp_path / name) as archive:
            found = {(entry.date_time[0], entry.external_attr >> 16) for entry in archive.infolist()}
        assert found == {(1980, 0o100644)}


def test_its_own_files_are_replaced_and_their_neighbours_are_kept(builds, tmp_path):
    (tmp_path / "notes").write_text("mine")
    package(tmp_path)
    before = files(tmp_path)
    assert package(tmp_path).exit_code == 0
    assert [name for name, data in files(tmp_path).items() if before.get(name) != data] == ["layer.zip"]
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("name", NAMES)
def test_a_file_of_the_users_stops_it_before_the_build(builds, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = package(tmp_path)
    assert (done.exit_code, builds, files(tmp_path)) == (2, [], {name: b"mine"})
    assert f"holds {name}, which this command did not make" in done.stderr


def test_a_template_that_the_user_edited_is_kept(builds, tmp_path):
    package(tmp_path)
    template = tmp_path / "template.yaml"
    template.write_text(template.read_text().replace("Timeout: 900", "Timeout: 800"))
    before = files(tmp_path)
    assert (package(tmp_path).exit_code, files(tmp_path)) == (2, before)


def test_a_link_is_kept(builds, tmp_path):
    (tmp_path / "layer.zip").symlink_to("elsewhere")
    assert (package(tmp_path).exit_code, (tmp_path / "layer.zip").is_symlink()) == (2, True)


def test_a_file_that_appears_during_the_build_is_kept(monkeypatch, tmp_path):
    mine = tmp_path / "sweep.zip"
    monkeypatch.setattr("node_labeler_cli.package.build.build_layer", lambda _: mine.write_text("mine"))
    assert (package(tmp_path).exit_code, files(tmp_path)) == (2, {"sweep.zip": b"mine"})


@pytest.mark.parametrize(
    ("output", "message"),
    [("file", "is not a folder"), ("file/below", "is not a folder"), ("", "--output is empty")],
)
def test_an_output_that_cannot_be_a_folder_stops_it_before_the_build(
    builds, monkeypatch, tmp_path, output, message
):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    done = package(output)
    assert (done.exit_code, builds) == (2, [])
    assert message in done.stderr


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
def test_a_disk_that_fills_up_leaves_everything_as_it_was(builds, monkeypatch, tmp_path, step):
    package(tmp_path)
    before, real = files(tmp_path), getattr(Path, step)

    def fail_late(path, argument):
        if path.name == "sweep.zip" and path.parent != tmp_path:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, argument)

    monkeypatch.setattr(Path, step, fail_late)
    for output in (tmp_path, tmp_path / "new" / "folder"):
        done = package(output)
        assert (done.exit_code, files(tmp_path)) == (2, before)
        assert f"Could not write to {output}: No space left on device" in done.stderr


def test_with_no_network_it_says_so_and_writes_nothing(monkeypatch, tmp_path, capfd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        monkeypatch.setenv("PIP_RETRIES", "0")
        done = package(tmp_path / "new")
    assert (done.exit_code, files(tmp_path)) == (2, {})
    assert "Check the network" in capfd.readouterr().err


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    return path


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return set(archive.namelist())


def test_the_wheel_installs_only_the_library_and_the_command(wheel):
    folders = {name.partition("/")[0] for name in names_in(wheel)}
    assert folders == {"node_labeler", "node_labeler_cli", f"node_labeler-{__version__}.dist-info"}


@pytest.mark.parametrize(
    ("folder", "pattern", "place"),
    [
        ("layers/labeler", "node_labeler/**/*.py", ""),
        ("cli", "node_labeler_cli/**/*.py", ""),
        (".", "functions/**/*.py", SHIPPED),
        (".", "layers/labeler/build.py", SHIPPED),
        (".", "layers/labeler/requirements.txt", SHIPPED),
        (".", "manifests/*", SHIPPED),
        (".", "policies/*", SHIPPED),
        (".", "template.yaml", SHIPPED),
    ],
)
def test_the_wheel_has_every_file_that_a_command_needs(wheel, folder, pattern, place):
    source = ROOT / folder
    needed = {place + path.relative_to(source).as_posix() for path in source.glob(pattern)}
    assert needed
    assert needed - names_in(wheel) == set()


def test_the_wheel_alone_uses_the_users_index_and_refuses_a_file_with_another_hash(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    index = tmp_path / "index"
    for name, version in re.findall(
        r"(?m)^(\S+)==(\S+)", LAYER_BUILD.with_name("requirements.txt").read_text()
    ):
        file = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
        (index / name).mkdir(parents=True)
        (index / name / file).write_text("This is not what was pinned.")
        (index / name / "index.html").write_text(f'<!DOCTYPE html><a href="{file}">{file}</a>')

    done = subprocess.run(
        [sys.executable, "-c", "from node_labeler_cli.main import app; app()", "package", "--output", "out"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "UV_DEFAULT_INDEX": index.as_uri()},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert "DO NOT MATCH THE HASHES" in done.stderr
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)


def test_pips_own_index_wins_over_uvs(monkeypatch, tmp_path):
    (tmp_path / "uv.toml").write_text(
        'index = [{url = "file:///main", default = true}, {url = "file:///more"},'
        ' {url = "file:///one-package", explicit = true}]'
    )
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_INDEX", "team=file:///team")
    assert pip_environment()["PIP_INDEX_URL"] == "file:///main"
    monkeypatch.setenv("PIP_INDEX_URL", "file:///pips")
    chosen = pip_environment()
    assert chosen["PIP_INDEX_URL"] == "file:///pips"
    assert chosen["PIP_EXTRA_INDEX_URL"] == "file:///team file:///more"


def test_a_lambda_python_that_is_not_313_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("LAMBDA_PYTHON", "false")
    done = package(tmp_path)
    assert (done.exit_code, files(tmp_path)) == (2, {})
    assert "LAMBDA_PYTHON is false, which is not Python 3.13" in done.stderr


def test_with_no_python_313_it_warns_and_leaves_out_the_bytecode(monkeypatch, tmp_path):
    def run(command, **_):
        """Run the real script in this process, with a pip that installs only the folders that it prunes."""
        if "pip" in command:
            for folder in runpy.run_path(str(LAYER_BUILD))["KEEP_ONLY"]:
                Path(command[command.index("--target") + 1], folder).mkdir(parents=True, exist_ok=True)
        else:
            monkeypatch.setattr(sys, "argv", command[command.index(str(LAYER_BUILD)) :])
            runpy.run_path(str(LAYER_BUILD), run_name="__main__")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(layer, "_is_lambdas", lambda _: False)
    monkeypatch.setattr(subprocess, "run", run)
    done = package(tmp_path)
    assert done.exit_code == 0
    assert "cold starts will be slower" in done.stderr
    with zipfile.ZipFile(tmp_path / "layer.zip") as archive:
        assert "python/node_labeler/runtime.py" in archive.namelist()
        assert [name for name in archive.namelist() if name.endswith(".pyc")] == []
