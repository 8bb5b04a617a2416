"""An instance of the sandbox that runs a real containerd and a real kubelet."""

import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.processes import Process

IMAGE = "sandbox.invalid/busybox:1"
RUNC = Path(__file__).resolve().with_name("rootless-runc")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

CONTAINERD = """
version = 2
root = "{folder}/root"
state = "{folder}/state"
[grpc]
address = "{socket}"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "{runc}" }}
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "{folder}/cni"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "enableServer": False,
    "healthzPort": 0,
    "resolvConf": "",
}


def archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def busybox_image():
    """One layer that sleeps, which serves as both the pause container and the workload."""
    layer = archive({"busybox": Path(shutil.which("busybox")).read_bytes()})
    config = {
        "os": "linux",
        "architecture": ARCHITECTURES.get(platform.machine(), platform.machine()),
        "config": {"Entrypoint": ["/busybox", "sleep", "3600"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return archive(
        {
            "layer.tar": layer,
            "config.json": json.dumps(config).encode(),
            "manifest.json": json.dumps(manifest).encode(),
        }
    )


class Machine:
    def __init__(self, sandbox, instance, folder):
        self._sandbox = sandbox
        self._instance = instance
        self._folder = folder
        self._socket = folder / "containerd.sock"
        self._containerd = None
        self._kubelet = None
        self._flags = {}

    def boot(self):
        """Start all that a kubelet needs, apart from the pod network."""
        self._address("add")
        (self._folder / "cni").mkdir()
        settings = CONTAINERD.format(folder=self._folder, socket=self._socket, image=IMAGE, runc=RUNC)
        flags = {"config": self._write("containerd.toml", settings)}
        self._containerd = Process(Path(shutil.which("containerd")), flags, self._folder / "containerd.log")
        self.wait_for(self._socket.exists, "containerd")
        self._ctr("images", "import", "--snapshotter=native", "-", stdin=busybox_image())

    def start_network(self):
        """The Node turns Ready once this file exists. Pods use the host's network, so no plugin runs."""
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "loopback"}]}
        self._write("cni/pods.conflist", json.dumps(network))

    def start_kubelet(self, *, labels=(), taints=()):
        """Start the kubelet, and wait for its Node."""
        self._flags = self._kubelet_flags(labels, taints)
        self._run_kubelet()
        self.wait_for(self._is_registered, "the kubelet to register")

    def restart_kubelet(self):
        self._kubelet.stop()
        self._run_kubelet()

    def refusal(self, labels):
        """Run a kubelet that should exit because of these labels, and give its message."""
        flags = [f"--{name}={value}" for name, value in self._kubelet_flags(labels, ()).items()]
        done = subprocess.run([binaries.find("kubelet"), *flags], capture_output=True, text=True, timeout=60)
        assert done.returncode != 0
        return done.stderr

    def running_containers(self):
        """The ids of the containers that have a live process, according to containerd."""
        rows = [line.split() for line in self._ctr("tasks", "list").splitlines()]
        return {f"containerd://{row[0]}" for row in rows if row[-1] == "RUNNING"}

    def wait_for(self, condition, what):
        """Wait, but fail at once if containerd or the kubelet exits."""

        def checked():
            for process in self._processes():
                process.check()
            return condition()

        return wait_for(checked, what)

    def shut_down(self):
        """Its containers sleep on until the namespaces end."""
        if self._containerd:
            self._address("del")
        for process in self._processes():
            process.stop()
        self._kubelet = self._containerd = None

    def print_logs(self):
        for log in sorted(self._folder.glob("*.log")):
            print(f"The end of {log}:", *log.read_text().splitlines()[-15:], sep="\n")

    def _address(self, verb):
        address = f"{self._instance.address}/32"
        subprocess.run(["busybox", "ip", "address", verb, address, "dev", "lo"], check=True)

    def _processes(self):
        return [process for process in (self._kubelet, self._containerd) if process]

    def _is_registered(self):
        return self._instance.node_name in [node.name for node in self._sandbox.cluster.nodes()]

    def _run_kubelet(self):
        self._kubelet = Process(binaries.find("kubelet"), self._flags, self._folder / "kubelet.log")

    def _kubelet_flags(self, labels, taints):
        plane, instance = self._sandbox.plane, self._instance
        pair = plane.authority.client(f"system:node:{instance.node_name}", "system:nodes")
        user = {"client-certificate-data": encode(pair.certificate), "client-key-data": encode(pair.key)}
        settings = KUBELET | {
            "containerRuntimeEndpoint": f"unix://{self._socket}",
            "volumePluginDir": str(self._folder / "volume-plugins"),
            "providerID": instance.provider_id,
        }
        flags = {
            "config": self._write("kubelet.json", json.dumps(settings)),
            "kubeconfig": self._write("kubeconfig", kubeconfig(plane.url, plane.authority.certificate, user)),
            "root-dir": self._folder / "kubelet",
            "cert-dir": self._folder / "pki",
            "hostname-override": instance.node_name,
            "node-ip": instance.address,
        }
        if labels:
            flags["node-labels"] = ",".join(labels)
        if taints:
            flags["register-with-taints"] = ",".join(taints)
        return flags

    def _ctr(self, *arguments, stdin=None):
        command = ["ctr", f"--address={self._socket}", "--namespace=k8s.io", *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=60)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def _write(self, name, content):
        path = self._folder / name
        path.write_text(content)
        return path
