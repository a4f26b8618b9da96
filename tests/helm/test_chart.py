"""What the chart renders. These need Helm, and no cluster."""

import json
import os
import re
import subprocess

import pytest
import yaml
from rigs.cluster import CHART, tool
from rigs.daemon import run
from rigs.tools import SOURCE

OPTIONAL = [f"{part}.enabled=true" for part in ("podMonitor", "prometheusRule", "dashboard", "scc")]


def template(*values):
    command = [tool("helm"), "template", "dmaready", CHART, *(f"--set={value}" for value in values)]
    return subprocess.run(command, capture_output=True, text=True)


def render(*values):
    """The objects, by kind."""
    result = template(*values)
    assert result.returncode == 0, result.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(result.stdout) if item}


def daemon_pod(objects):
    pod = objects["DaemonSet"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    return pod, container, {variable["name"]: variable.get("value") for variable in container["env"]}


def test_the_plain_manifests_are_the_charts():
    env = os.environ | {"PATH": f"{tool('helm').parent}:{os.environ['PATH']}"}
    made = subprocess.run([SOURCE / "deploy/kubernetes/generate"], env=env, capture_output=True, text=True)
    kept = (SOURCE / "deploy/kubernetes/dmaready.yaml").read_text()
    assert list(yaml.safe_load_all(made.stdout)) == list(yaml.safe_load_all(kept)), (
        "run deploy/kubernetes/generate"
    )


def test_the_chart_and_the_quadlet_name_this_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert version in run("--version").stdout.split()
    assert f"dmaready:{version}\n" in (SOURCE / "deploy/systemd/dmaready.container").read_text()


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("nodeSelecter.a=b", "nodeSelecter"),
        ("cleanup.enable=false", "enable"),
        ("settings.rdma-intervall=1m", "rdma-intervall"),
        ("settings.require={gpu-rmda}", "require"),
        ("settings.heartbeat-interval=20m", "heartbeat-interval"),
        ("cleanup.grace=0s", "grace"),
        ("labelPrefix=node-role.kubernetes.io", "reserved"),
        ("settings.rdma-interval=soon", "rdma-interval"),
        ("gate=taints", "gate"),
        ("gate=taint,publish=nfd", "needs publish: node"),
        ("fabric.enabled=true,listen.address=127.0.0.1", "loopback"),
        ("labelPrefix=a'b", "labelPrefix"),
        ("storageDirs={/}", "storageDirs"),
        ("host.stateDir=/var/../etc", "stateDir"),
    ],
)
def test_a_bad_value_is_refused_by_name(value, named):
    result = template(value)
    assert result.returncode != 0 and named in result.stderr


def test_every_setting_of_the_daemon_has_a_place_in_the_chart():
    flags = set(re.findall(r"^ +(?:-\w, ?)?--([a-z-]+)", run("serve", "--help").stdout, re.MULTILINE))
    offered = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
    env = daemon_pod(render("storageDirs={/var/lib/dmaready/scratch,/mnt/nvme}", "fabric.enabled=true"))[2]
    fixed = {name[9:].lower().replace("_", "-") for name in env if "DMAREADY_" in name}
    not_for_pods = {"help", "config", "state-dir", "token-file", "service-account-dir", "nfd-file"}
    assert flags - not_for_pods == fixed | offered.keys()


def test_settings_reach_the_daemon_as_it_spells_them():
    values = ["settings.require={gpu_rdma,gpu_rdma_direct}", "settings.write-budget=20000000000"]
    _, container, env = daemon_pod(render(*values, "settings.floor-fail=0", "listen.address=::1"))
    assert (env["DMAREADY_REQUIRE"], env["DMAREADY_FLOOR_FAIL"]) == ("gpu_rdma,gpu_rdma_direct", "0")
    assert (env["DMAREADY_WRITE_BUDGET"], env["DMAREADY_LISTEN"]) == ("20000000000", "[::1]:9840")
    assert container["livenessProbe"]["httpGet"] == {"host": "::1", "path": "/healthz", "port": "http"}


def test_the_pod_writes_only_its_own_directories_and_takes_no_gpu():
    pod, container, _ = daemon_pod(render())
    on_host = {
        volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume
    }
    writable = {
        on_host.get(mount["name"]) for mount in container["volumeMounts"] if not mount.get("readOnly")
    }
    assert writable == {"/var/lib/dmaready", "/var/lib/dmaready/scratch", None}
    assert "amd.com" not in str(container["resources"])


def test_the_pod_makes_way_for_a_no_execute_taint():
    assert daemon_pod(render())[0]["tolerations"] == [{"operator": "Exists", "effect": "NoSchedule"}]


def mounts_of(*values):
    """By their paths in the container, each with its volume."""
    pod, container, _ = daemon_pod(render(*values))
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    return {mount["mountPath"]: mount | volumes[mount["name"]] for mount in container["volumeMounts"]}


def test_a_data_volume_is_reached_through_the_hosts_root_and_never_created_by_the_kubelet():
    directories = "storageDirs={/var/lib/dmaready/scratch,/var/lib/dmaready2,/mnt/nvme}"
    env = daemon_pod(render(directories))[2]
    assert env["DMAREADY_STORAGE_DIR"] == "/var/lib/dmaready/scratch"
    assert env["DMAREADY_VOLUME_DIR"] == "/var/lib/dmaready2,/mnt/nvme"
    mounts = mounts_of(directories)
    assert (mounts["/host"]["readOnly"], mounts["/host"]["mountPropagation"]) == (True, "HostToContainer")
    assert "nvme" not in str(mounts)
    assert "/host" not in mounts_of()


def test_the_hosts_verbs_provider_and_other_volumes_can_be_mounted():
    extra = ["extraVolumes[0].name=more", "extraVolumes[0].configMap.name=cufile"]
    extra += ["extraVolumeMounts[0].name=more", "extraVolumeMounts[0].mountPath=/etc/cufile"]
    mounts = mounts_of("host.verbsProviderDir=/usr/local/lib", *extra)
    verbs = mounts["/host-verbs"]
    assert (verbs["hostPath"]["path"], verbs["readOnly"]) == ("/usr/local/lib", True)
    assert mounts["/etc/cufile"]["configMap"] == {"name": "cufile"}


def test_a_bad_image_stalls_its_rollout_and_restarts_nothing():
    objects = render()
    container = daemon_pod(objects)[1]
    readiness = container["readinessProbe"]
    assert (container["livenessProbe"]["httpGet"]["path"], readiness["httpGet"]["path"]) == (
        "/healthz",
        "/selfz",
    )
    # /selfz says yes until a test has run, so the pod must be watched for longer than that takes.
    first_test = 30
    noticed = first_test + readiness["periodSeconds"] * readiness["failureThreshold"]
    assert objects["DaemonSet"]["spec"]["minReadySeconds"] > noticed


def test_nfd_mode_has_no_access_to_the_api():
    objects = render("publish=nfd")
    assert objects.keys() == {"DaemonSet", "ServiceAccount"}
    pod, container, _ = daemon_pod(objects)
    assert pod["automountServiceAccountToken"] is False
    (mount,) = (mount for mount in container["volumeMounts"] if mount["name"] == "nfd")
    assert f"{mount['mountPath']}/dmaready" in run("serve", "--help").stdout


def test_fabric_enabled_is_all_that_peers_need():
    objects = render("fabric.enabled=true")
    pod, container, env = daemon_pod(objects)
    service, secret = objects["Service"], objects["Secret"]
    assert env["DMAREADY_PEERS"] == "{name}.{namespace}.svc".format(**service["metadata"])
    assert pod["dnsPolicy"] == "ClusterFirstWithHostNet"
    assert (service["spec"]["clusterIP"], service["spec"]["publishNotReadyAddresses"]) == ("None", True)
    assert service["spec"]["selector"] == objects["DaemonSet"]["spec"]["selector"]["matchLabels"]

    (volume,) = (volume for volume in pod["volumes"] if "secret" in volume)
    (mount,) = (mount for mount in container["volumeMounts"] if mount["name"] == volume["name"])
    (item,) = volume["secret"]["items"]
    assert volume["secret"]["secretName"] == secret["metadata"]["name"]
    assert env["DMAREADY_FABRIC_SECRET_FILE"] == f"{mount['mountPath']}/{item['path']}"
    assert secret["data"][item["key"]] != render("fabric.enabled=true")["Secret"]["data"][item["key"]]

    objects = render("fabric.enabled=true", "fabric.existingSecret=mine")
    assert "Secret" not in objects and "'secretName': 'mine'" in str(objects["DaemonSet"])


def test_the_uninstall_hook_can_do_without_kubectls_image():
    objects = render("cleanup.kubectlImage=")
    assert "ReplicaSet" not in objects and "kubectl" not in str(objects) and "'jobs'" not in str(objects)
    # Which is not what helm upgrade --reuse-values means when it lacks the value.
    assert render("cleanup.kubectlImage=null")["ReplicaSet"] == render()["ReplicaSet"]


def test_the_optional_objects():
    objects = render(*OPTIONAL, "prometheusRule.runbookUrl=https://example.com/runbook")
    rules = objects["PrometheusRule"]["spec"]["groups"][0]["rules"]
    links = [rule["annotations"]["runbook_url"] for rule in rules if "alert" in rule]
    assert links and all(link.startswith("https://example.com/runbook") for link in links)
    dashboard = json.loads((SOURCE / "deploy/monitoring/dashboard.json").read_text())
    assert json.loads(objects["ConfigMap"]["data"]["dmaready.json"]) == dashboard
    assert objects["PodMonitor"]["spec"]["selector"] == objects["DaemonSet"]["spec"]["selector"]
    assert objects["SecurityContextConstraints"]["users"] == ["system:serviceaccount:default:dmaready"]
    assert "runAsUser" not in str(objects["CronJob"])
