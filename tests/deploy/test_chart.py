"""What the chart renders. tests/cluster/test_daemonset.py runs it."""

import base64
import json
import re
import subprocess

import pytest
import yaml
from cryptography import x509

from harness.daemon import require
from harness.deployment import DEPLOY
from harness.whyconn import TOP

EVERYTHING = [f"{option}.enabled=true"
              for option in ("podNetwork", "podMonitor", "alerts", "dashboard")]


def run(*command, check=True):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def helm_template(*settings, **options):
    require("helm")
    return run("helm", "template", "any", DEPLOY / "chart", "--namespace=whyconn",
               *(f"--set={setting}" for setting in settings), **options)


def render(*settings):
    """The objects by kind and name."""
    return {(item["kind"], item["metadata"]["name"]): item
            for item in yaml.safe_load_all(helm_template(*settings).stdout) if item}


def pods(objects):
    return {name: item["spec"]["template"]["spec"]
            for (kind, name), item in objects.items() if kind == "DaemonSet"}


def host_files(pod, container):
    mounted = {mount["name"]: mount for mount in container["volumeMounts"]}
    volumes = [volume for volume in pod["volumes"]
               if "hostPath" in volume and volume["name"] in mounted]
    assert all(mounted[volume["name"]]["readOnly"] for volume in volumes)
    assert all(volume["hostPath"]["type"] in ("File", "Directory") for volume in volumes)
    return [volume["hostPath"]["path"] for volume in volumes]


def test_what_listens_holds_nothing_even_with_every_option():
    rendered = pods(render(*EVERYTHING, "collector.ruleNames=true"))
    assert {name: pod.get("hostNetwork") for name, pod in rendered.items()} == {
        "whyconn": True, "whyconn-control-plane": True, "whyconn-pod": None}
    for pod in rendered.values():
        assert pod["tolerations"] == [{"operator": "Exists"}] and "hostPID" not in pod
        listener, *collectors = pod["containers"]
        assert not host_files(pod, listener) and listener["securityContext"]["runAsNonRoot"]
        assert listener["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        for container in pod["containers"]:
            security = container["securityContext"]
            assert security["readOnlyRootFilesystem"] and not security.get("privileged")
        for collector in collectors:
            assert "ports" not in collector
            assert collector["securityContext"]["capabilities"]["add"] == ["NET_ADMIN", "NET_RAW"]
            assert not {"secrets", "account"} & {m["name"] for m in collector["volumeMounts"]}


def test_the_collector_gets_only_the_keys_that_it_needs():
    rendered = pods(render())
    keys = {name: [file for file in host_files(pod, pod["containers"][1])
                   if file.startswith("/etc/kubernetes/pki") and not file.endswith(".crt")]
            for name, pod in rendered.items()}
    assert keys == {"whyconn": [], "whyconn-control-plane": [
        "/etc/kubernetes/pki/etcd/peer.key", "/etc/kubernetes/pki/apiserver-etcd-client.key"]}
    assert rendered["whyconn"]["containers"][1]["securityContext"]["capabilities"] == {
        "drop": ["ALL"]}


def test_without_a_collector_one_daemonset_serves_all_nodes():
    [pod] = pods(render("collector.enabled=false", "targets={tcp://db.test:5432}")).values()
    [listener] = pod["containers"]
    assert "affinity" not in pod and not any("hostPath" in volume for volume in pod["volumes"])
    assert "--target=tcp://db.test:5432" in listener["args"]


def test_each_installation_gets_its_own_secret():
    first, second = (render()["Secret", "whyconn"]["data"] for _ in range(2))
    assert all(first[name] != second[name] for name in ("token", "ca.crt", "tls.crt", "tls.key"))
    certificate = x509.load_pem_x509_certificate(base64.b64decode(first["tls.crt"]))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.DNSName) == ["whyconn-agent"]


def test_the_role_only_reads():
    rules = [rule for item in render().values() for rule in item.get("rules", [])]
    assert {verb for rule in rules for verb in rule["verbs"]} <= {"get", "list", "watch"}
    assert {name for rule in rules for name in rule["resources"]} == {"nodes", "endpointslices"}


@pytest.mark.parametrize("setting, named", [
    ("intervall=5s", "intervall"), ("interval=fast", "interval"), ("port=443", "port"),
    ("collector.files={kubelet.conf}", "files"), ("podNetwork=true", "podNetwork")])
def test_a_wrong_value_is_refused(setting, named):
    done = helm_template(setting, check=False)
    assert done.returncode and named in done.stderr


def test_the_plain_manifests_are_the_charts_and_hold_no_secret(tmp_path):
    require("helm")
    run(DEPLOY / "render", tmp_path)
    for name in "kubeadm.yaml", "other.yaml":
        plain, fresh = (list(yaml.safe_load_all((folder / name).read_text()))
                        for folder in (DEPLOY, tmp_path))
        assert plain == fresh, "run tools/deploy/render again"
        assert "Secret" not in [item["kind"] for item in plain]


@pytest.mark.parametrize("arguments", [[], ["--help"], ["image|d"]])
def test_the_install_script_takes_only_an_images_name(arguments):
    done = run(DEPLOY / "install", *arguments, check=False)
    assert done.returncode == 2 and "usage" in done.stderr


def test_the_chart_has_the_programs_version():
    version = re.search(r"\bversion: '(.*?)'", (TOP / "meson.build").read_text())[1]
    assert yaml.safe_load((DEPLOY / "chart/Chart.yaml").read_text())["appVersion"] == version


def test_the_operators_objects_say_what_the_plain_files_do():
    objects = render(*EVERYTHING, "existingSecret=mine", "podMonitor.labels.release=kps")
    files = DEPLOY / "chart/files"
    assert objects["PrometheusRule", "whyconn"]["spec"] == yaml.safe_load(
        (files / "alerts.yaml").read_text())
    assert json.loads(objects["ConfigMap", "whyconn-dashboard"]["data"]["whyconn.json"]) == (
        json.loads((files / "dashboard.json").read_text()))
    monitor = objects["PodMonitor", "whyconn"]
    [endpoint] = monitor["spec"]["podMetricsEndpoints"]
    [job] = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())["scrape_configs"]
    assert monitor["metadata"]["labels"]["release"] == "kps"
    assert (endpoint["scheme"], endpoint["port"]) == (
        job["scheme"], job["relabel_configs"][0]["regex"])
    assert endpoint["authorization"]["credentials"] == {"name": "mine", "key": "token"}
    assert endpoint["tlsConfig"] == {"serverName": job["tls_config"]["server_name"],
                                     "ca": {"secret": {"name": "mine", "key": "ca.crt"}}}


def test_every_alert_passes_its_unit_tests():
    require("promtool")
    cases = TOP / "tests/deploy/alerts_test.yaml"
    run("promtool", "test", "rules", cases)
    fired = {case["alertname"] for test in yaml.safe_load(cases.read_text())["tests"]
             for case in test["alert_rule_test"] if "exp_alerts" in case}
    assert fired == set(re.findall(r"alert: (\w+)",
                                   (DEPLOY / "chart/files/alerts.yaml").read_text()))
