"""Installed outside the checkout, whyconn sweeps the lab."""

import json
import os
import tarfile

import pytest

import demo
from harness import whyconn
from harness.daemon import require
from harness.shipped import static_file


def test_the_deb(empty_lab):
    require("kubectl")
    host = demo.build(empty_lab)
    host.sh("mkdir -p /run/root/var/lib/dpkg; touch /run/root/var/lib/dpkg/status")
    host.run("dpkg", "--root=/run/root", "--path-include=*", "--install",
             static_file("whyconn.deb"))
    usr = "/run/root/usr"
    for name in ["man/man1/whyconn.1.gz", "bash-completion/completions/whyconn",
                 "zsh/vendor-completions/_whyconn", "doc/whyconn/copyright"]:
        assert host.path(f"{usr}/share/{name}").stat().st_size
    expect_a_sweep_as_a_plugin(host, f"{usr}/bin")


def test_the_image_is_small_and_not_root():
    with tarfile.open(static_file("whyconn.tar")) as archive:
        def blob(entry):
            return archive.extractfile("blobs/" + entry["digest"].replace(":", "/"))
        manifest = json.load(blob(json.load(archive.extractfile("index.json"))["manifests"][0]))
        assert json.load(blob(manifest["config"]))["config"]["User"] == "65532:65532"
        [layer] = manifest["layers"]
        with tarfile.open(fileobj=blob(layer)) as files:
            sizes = {file.name: file.size for file in files if file.isfile()}
    assert set(sizes) == {"whyconn", "LICENSE", "NOTICES", "etc/ssl/certs/ca-certificates.crt"}
    assert sum(sizes.values()) < 8_000_000


def expect_a_sweep_as_a_plugin(host, folder):
    done = host.run("sh", "-c", f'PATH="{folder}:$PATH" kubectl whyconn -o json', check=False)
    whyconn.Report(done.stdout, done.returncode).expect("port-filtered", "2379")


@pytest.mark.slow
def test_a_clone(empty_lab):
    """Of the last commit, built as docs/install.md says."""
    require("kubectl")
    host = demo.build(empty_lab)
    host.write("/run/gitconfig", "[safe]\ndirectory = *\n")
    host.run("git", "clone", f"file://{whyconn.TOP}", "clone",
             env={"GIT_CONFIG_GLOBAL": "/run/gitconfig"})
    built = host.run("clone/tools/quickstart", env={"CC": os.environ["CC"]}, timeout=1800)
    assert "port-filtered" in built.stdout
    host.run("meson", "install", "-C", "clone/build", "--destdir", "/run/root", timeout=1800)
    host.run("rm", "-r", "clone")
    for name in ["man/man1/whyconn.1", "bash-completion/completions/whyconn",
                 "zsh/site-functions/_whyconn"]:
        assert host.path(f"/run/root/usr/local/share/{name}").stat().st_size
    expect_a_sweep_as_a_plugin(host, "/run/root/usr/local/bin")
