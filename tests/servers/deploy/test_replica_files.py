"""The Compose and Kubernetes files describe one system, whose parts exist."""

import subprocess
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parents[3]
FOLDER = ROOT / "servers" / "deploy" / "replicas"
SERVICES = yaml.safe_load((FOLDER / "compose.yaml").read_bytes())["services"]
MANIFESTS = yaml.safe_load((FOLDER / "kustomization.yaml").read_bytes())["resources"]


def test_there_is_a_manifest_for_each_service():
    assert sorted(MANIFESTS) == sorted(f"{name}.yaml" for name in SERVICES)


@pytest.mark.parametrize("name", SERVICES)
def test_compose_and_kubernetes_agree(name):
    composed = SERVICES[name]
    workload, service = yaml.safe_load_all((FOLDER / f"{name}.yaml").read_bytes())
    pod = workload["spec"]["template"]
    [container] = pod["spec"]["containers"]

    assert service["metadata"]["name"] == name
    assert service["spec"]["selector"] == pod["metadata"]["labels"]
    assert workload["spec"]["replicas"] == composed.get("deploy", {}).get("replicas", 1)
    assert container["image"] == composed.get("image", "workbook-replicas:1")
    assert container.get("args") == composed.get("command")
    given = {
        each["name"]: each.get("value", f"$({each['name']})") for each in container.get("env", [])
    }
    for key, value in composed.get("environment", {}).items():
        assert given[key] == value.replace("${", "$(").replace(":?}", ")")
    if "build" in composed:
        assert (ROOT / "servers" / composed["command"][0]).is_file()
        address = f"server {name}:{service['spec']['ports'][0]['port']};"
        assert address in (FOLDER / "nginx.conf").read_text()


def test_the_image_has_the_courses_pins():
    pins = (ROOT / "requirements.txt").read_text().splitlines()
    for wanted in map(Requirement, (FOLDER / "requirements.txt").read_text().splitlines()):
        assert f"{wanted.name}{wanted.specifier}" in pins


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["kubernetes-validate==1.37.0", "--strict", *MANIFESTS],
        ["check-jsonschema==0.39.0", "--builtin-schema", "vendor.compose-spec", "compose.yaml"],
    ],
    ids=["kubernetes", "compose"],
)
def test_the_files_fit_their_published_schemas(command):
    done = subprocess.run(
        [find_uv_bin(), "tool", "run", *command],
        cwd=FOLDER,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
