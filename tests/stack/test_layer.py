import io
import os
import runpy
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from node_labeler_cli.assets import FUNCTIONS, ROOT
from node_labeler_cli.package.contents import assemble
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.artefact import on_layer
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.functions import sqs_batch

SOURCE = ROOT / "layers" / "labeler"


def build(folder, python):
    """As `sam build` does."""
    environment = os.environ | {"ARTIFACTS_DIR": str(folder), "LAMBDA_PYTHON": str(python)}
    return subprocess.run(
        ["make", "build-LabelerLayer"], cwd=SOURCE, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a layer")
    done = build(folder, binaries.find("python3.13"))
    assert done.returncode == 0, done.stderr
    return folder


def test_the_layer_is_small_pinned_and_wholly_compiled(layer):
    site = layer / "python"
    assert sum(path.stat().st_size for path in site.rglob("*") if path.is_file()) < 100e6
    pins = {
        line.split()[0] for line in (SOURCE / "requirements.txt").read_text().splitlines() if "==" in line
    }
    assert {
        path.stem.replace("-", "==").replace("_", "-").lower() for path in site.glob("*.dist-info")
    } == pins
    assert [path.name for path in site.glob("node_labeler*")] == ["node_labeler"]
    for source in site.rglob("*.py"):
        compiled = source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc"
        assert compiled.read_bytes()[4] == 1, "not an unchecked hash"


def test_a_native_module_that_lacks_either_processor_fails_the_build(layer, tmp_path):
    check = runpy.run_path(str(SOURCE / "build.py"))["check_native_modules"]
    arm, intel = (Path(shutil.copy(path, tmp_path)) for path in sorted(layer.rglob("*.so")))
    check(tmp_path)
    shutil.copy(intel, arm)
    with pytest.raises(SystemExit, match="no build for aarch64"):
        check(tmp_path)


@pytest.mark.parametrize("python", ["/no/such/python", "false"])
def test_a_missing_or_wrong_python_is_refused_with_the_fix(tmp_path, python):
    done = build(tmp_path, python)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "must be compiled by Python 3.13" in done.stderr


def test_the_pruned_layer_on_python_313_reaches_a_cluster_with_old_certificates(sandbox, gpu, layer):
    proxy, old = sandbox.proxy(), Authority(key_identifiers=False)
    proxy.present(old)
    sandbox.aws.point_cluster_at(proxy.url, old.certificate)
    instance = gpu.launch()
    instance.register()
    assert (
        on_layer(sandbox, "launch", FUNCTIONS / "launch", layer)(sqs_batch([instance.event])).reason
        == "Labeled"
    )


def test_the_layer_holds_no_trace_of_where_it_was_built(layer):
    files = [path for path in layer.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if bytes(layer) in path.read_bytes()] == []
    assert [path for path in files if path.name in {"RECORD", "INSTALLER"}] == []


def test_the_packages_zips_read_a_kubeconfig_secret_and_label_a_node(sandbox, gpu, layer, tmp_path):
    package = assemble(layer)
    for name in ("layer", "sweep"):
        zipfile.ZipFile(io.BytesIO(package[f"{name}.zip"])).extractall(tmp_path / name)
    gpu.launch().register()
    sweep = on_layer(sandbox, "sweep", tmp_path / "sweep", tmp_path / "layer", **sandbox.off_eks())
    assert sweep().reason == "Labeled"
