"""The files under cluster/ that cannot be run here, checked against schemas and linters."""

import json
import os
from importlib.metadata import version

import kubernetes_validate
import pytest
from ray.autoscaler._private.util import validate_config
from ruamel.yaml import YAML

from tests.cluster.lab import CLUSTER_FILES, run

KUBERNETES = "1.33"
MLFLOW_SECRETS = ("PGPASSWORD", "MLFLOW_AUTH_ADMIN_PASSWORD", "MLFLOW_FLASK_SERVER_SECRET_KEY")
MLFLOW_SETTINGS = dict.fromkeys([*MLFLOW_SECRETS, "MLFLOW_ARTIFACTS_DESTINATION", "PGHOST"], "x")


def documents(name):
    return list(YAML(typ="safe").load_all(CLUSTER_FILES / name))


def test_mlflow_on_kubernetes_is_valid_and_private():
    for resource in documents("mlflow/kubernetes.yaml"):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)
        assert resource["kind"] not in ("Ingress", "Secret")
        assert resource["spec"].get("type", "ClusterIP") == "ClusterIP"
    resource["spec"]["prots"] = []
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)


@pytest.mark.parametrize("name", ["raycluster", "rayjob"])
def test_kuberay_pods_are_valid_and_need_a_token(name):
    (resource,) = documents(f"kuberay/{name}.yaml")
    cluster = resource["spec"].get("rayClusterSpec", resource["spec"])
    for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, **group["template"]}
        kubernetes_validate.validate(pod, KUBERNETES, strict=True)
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert cluster["rayVersion"] == version("ray")


def test_the_launcher_file_is_valid_and_private():
    (config,) = documents("launcher/aws.yaml")
    validate_config(config)
    assert config["auth_mode"] == "token" and config["provider"]["use_internal_ips"]


def test_compose_listens_on_loopback_and_has_no_default_password():
    command = [
        "docker-compose",
        "-f",
        CLUSTER_FILES / "mlflow/compose.yaml",
        "config",
        "--format=json",
    ]
    path = {"PATH": os.environ["PATH"]}
    services = json.loads(run(command, env=path | MLFLOW_SETTINGS).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"]
    for secret in MLFLOW_SECRETS:
        for start in (command, [CLUSTER_FILES / "mlflow/start"]):
            refused = run(start, env=path | MLFLOW_SETTINGS | {secret: ""})
            assert refused.returncode != 0 and secret in refused.stdout


@pytest.mark.parametrize(
    ("linter", "name"),
    [
        ("hadolint", "Dockerfile"),
        ("hadolint", "mlflow/Dockerfile"),
        ("shellcheck", "mlflow/start"),
        ("shellcheck", "slurm/sweep.sbatch"),
    ],
)
def test_linters_find_nothing(linter, name):
    done = run([linter, CLUSTER_FILES / name])
    assert done.returncode == 0, done.stdout
