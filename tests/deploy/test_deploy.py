"""deploy/, as far as it can be tried with no container engine and no cluster."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from support.processes import ROOT, eventually

import tensord as td

pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("dev")]

DOCKERFILE = (ROOT / "deploy/docker/Dockerfile").read_text()
CHART = ROOT / "deploy/helm/tensord"
GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread))\.so")


def tool(name, *arguments):
    program = next(Path(os.environ["TENSORD_DEPLOY_PREFIX"]).glob(f"*bin/{name}"))
    return [program, *arguments]


def instructions(target):
    text = DOCKERFILE.partition(f" AS {target}\n")[2].partition("\n\n")[0]
    return dict(line.split(" ", 1) for line in text.splitlines() if line[0] != "#")


def vector(instruction):
    return json.loads(instruction[instruction.index("[") :])


def on_loopback(flags):
    return [re.sub(r"=[\d.]+:\d+$", "=127.0.0.1:0", flag) for flag in flags]


def compose():
    file = ROOT / "deploy/docker/compose.yaml"
    command = tool("docker-compose", "-f", file, "--profile=setup", "config", "--format=json")
    return json.loads(subprocess.check_output(command))["services"]


def rendered(*settings):
    command = tool("helm", "template", "team", CHART, *(f"--set={each}" for each in settings))
    objects = yaml.safe_load_all(subprocess.check_output(command))
    return {each["kind"]: each.get("spec") or each["data"] for each in objects}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The Dockerfile's build step, on a base that has glibc and nothing else."""
    root = tmp_path_factory.mktemp("rootfs")
    subprocess.run([ROOT / "deploy/docker/assemble", root], check=True)
    listing = subprocess.check_output(["ldd", root / "opt/tensord/bin/tensord"], text=True)
    for path in filter(GLIBC.search, re.findall(r"(/\S+) \(0x", listing)):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for folder in ("proc", "dev"):
        (root / folder).mkdir()
    yield root
    shutil.rmtree(root)


class Container:
    """Runs programs as the image's user, on its read-only root."""

    def __init__(self, image, folder):
        self.secrets, self.log = folder / "secrets", folder / "log"
        user, group = instructions("cpu")["USER"].split(":")
        options = f"--unshare-user --uid {user} --gid {group} --cap-drop ALL --die-with-parent"
        self._command = tool("bwrap", *options.split(), "--clearenv", "--ro-bind", image, "/")
        self._command += ["--ro-bind", "/proc", "/proc", "--dev", "/dev"]
        self.secrets.mkdir()
        for path in vector(instructions("cpu")["VOLUME"]):
            (volume := folder / path.replace("/", "-")).mkdir()
            self._command += ["--bind", volume, path]

    def command(self, *arguments, secrets="--ro-bind"):
        return [*self._command, secrets, self.secrets, "/etc/tensord", *arguments]

    @contextlib.contextmanager
    def serving(self, flags):
        """With the given flags, but for their addresses, which become free ports on loopback."""
        flags = [*vector(instructions("cpu")["ENTRYPOINT"]), *flags, "--listen=127.0.0.1:0"]
        with self.log.open("w") as log:
            command = self.command(*on_loopback(flags), "--lifeline")
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        try:
            eventually(lambda: "listening on" in self.log.read_text() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            yield self.address("listening")
        finally:
            process.communicate(timeout=30)
        assert process.returncode == 0 and "warning" not in self.log.read_text()

    def address(self, activity):
        return re.search(rf"{activity} on ([\d.:]+)", self.log.read_text())[1]


def test_the_two_targets_differ_only_in_their_base():
    with_gpus = instructions("cuda")
    assert with_gpus.pop("ENV").startswith("LD_LIBRARY_PATH=/usr/local/nvidia/lib64:")
    assert instructions("cpu") == with_gpus
    assert set(re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE)) == {"--platform=linux/amd64"}


def test_the_image_serves_securely_with_the_flags_of_compose_and_of_helm(image, tmp_path):
    container, services = Container(image, tmp_path), compose()
    if os.geteuid() == 0:
        folders = ["/etc/tensord", *vector(instructions("cpu")["VOLUME"])]
        assert {(image / folder[1:]).stat().st_uid for folder in folders} == {7460}
    entrypoint = vector(instructions("cpu")["ENTRYPOINT"])
    unset = subprocess.run(
        container.command(*entrypoint, "--listen=127.0.0.1:0"), capture_output=True, timeout=30
    )
    assert unset.returncode == 1 and b"/etc/tensord/tokens" in unset.stderr

    setup = *services["secrets"]["entrypoint"], "--hosts=gpu-box"
    subprocess.run(container.command(*setup, secrets="--bind"), check=True)
    ca, token = container.secrets / "tls.crt", (container.secrets / "tokens").read_text().split()[1]
    flags = services["tensord"]["command"]
    strict = container.command(*on_loopback([*entrypoint, *flags]), "--listen=127.0.0.1:0")
    refused = subprocess.run(strict, capture_output=True, timeout=30)
    assert refused.returncode == 1 and b"without a GPU (--require_gpu): libcuda" in refused.stderr
    with container.serving([*flags, "--norequire_gpu"]) as address:
        probe = vector(instructions("cpu")["HEALTHCHECK"])
        probe[-1] = probe[-1].replace("127.0.0.1:7461", container.address("answering probes"))
        subprocess.run(container.command(*probe), check=True)
        with pytest.raises(td.SessionError, match="needs a token"):
            td.connect(address, ca=ca)
        with td.connect(address, ca=ca, token=token):
            td.publish("w", td.ones(300, 300) @ td.ones(300, 300))

    (pod,) = rendered("metrics=true", "gpus=0")["StatefulSet"]["template"]["spec"]["containers"]
    with container.serving(pod["args"]) as address, td.connect(address, ca=ca, token=token):
        assert td.lookup("w").amin().item() == 300


def test_compose_reserves_the_gpus_and_opens_only_the_guarded_port():
    services = compose()
    (gpus,) = services["tensord"]["deploy"]["resources"]["reservations"]["devices"]
    assert gpus["capabilities"] == ["gpu"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["target"] for port in ports if port.get("host_ip") != "127.0.0.1"] == [7460]
    assert all(each["read_only"] and each["cap_drop"] == ["ALL"] for each in services.values())
    assert services["tensord"]["image"] == f"tensord:{td.__version__}-cuda"


def test_the_chart_gives_each_daemon_a_name_a_gpu_and_a_volume():
    subprocess.run(tool("helm", "lint", "--strict", "--quiet", CHART), check=True)
    chart = rendered("daemons=3")
    daemons, pod = chart["StatefulSet"], chart["StatefulSet"]["template"]["spec"]
    (container,) = pod["containers"]
    assert (daemons["replicas"], daemons["serviceName"]) == (3, "team")
    assert chart["Service"]["clusterIP"] == "None" and len(daemons["volumeClaimTemplates"]) == 1
    assert container["image"] == f"tensord:{td.__version__}-cuda"
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert "--require_gpu" in container["args"]
    assert f"--health=0.0.0.0:{container['livenessProbe']['grpc']['port']}" in container["args"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["readOnlyRootFilesystem"]

    (plain,) = rendered("gpus=0")["StatefulSet"]["template"]["spec"]["containers"]
    assert "nvidia.com/gpu" not in plain["resources"]["limits"] and "cuda" not in plain["image"]


def test_the_chart_keeps_all_files_on_the_volume_and_allows_time_for_saving():
    pod = rendered()["StatefulSet"]["template"]["spec"]
    (container,) = pod["containers"]
    (volume,) = (each["mountPath"] for each in container["volumeMounts"] if each["name"] == "data")
    assert {f"--cache_dir={volume}", f"--kernels={volume}/kernels"} <= set(container["args"])
    assert pod["terminationGracePeriodSeconds"] > 600


def test_collectives_come_with_a_policy_that_confines_them_and_a_list_of_the_daemons():
    assert "NetworkPolicy" not in rendered()
    chart = rendered("daemons=2", "gpus=8", "collectives=true")
    (container,) = chart["StatefulSet"]["template"]["spec"]["containers"]
    assert "--collectives" in container["args"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 8
    policy, siblings = chart["NetworkPolicy"], [{"podSelector": chart["StatefulSet"]["selector"]}]
    assert policy["ingress"] == [{"ports": [{"port": 7460}, {"port": 7461}]}, {"from": siblings}]
    assert policy["egress"] == [{"to": siblings}]
    addresses = "team-0.team.default.svc:7460,team-1.team.default.svc:7460"
    assert chart["ConfigMap"] == {"TENSORD_ADDRESS": addresses}
    (job,) = yaml.safe_load((CHART.parent / "job.yaml").read_text())["spec"]["template"]["spec"][
        "containers"
    ]
    assert job["envFrom"] == [{"configMapRef": {"name": "tensord-client"}}]
    assert (ROOT / job["args"][0]).is_file()


def test_the_systemd_unit_starts_the_same_daemon(image, tmp_path):
    container, unit = Container(image, tmp_path), (image / "opt/tensord/share/tensord.service")
    assert "ExecStartPre=-+nvidia-modprobe --unified-memory" in unit.read_text()
    program, *flags = re.search(r"ExecStart=(.*)", unit.read_text())[1].split()
    subprocess.run(
        container.command(program, "--make_secrets=/etc/tensord", secrets="--bind"), check=True
    )
    with container.serving(flags) as address, pytest.raises(td.SessionError, match="token"):
        td.connect(address, ca=container.secrets / "tls.crt")
