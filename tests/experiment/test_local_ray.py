import os
import sys
from types import SimpleNamespace

import pytest
from omegaconf import OmegaConf

from mtica.experiment.local_ray import KeepRayLocal


@pytest.fixture
def ray(workplace, monkeypatch):
    """The parts of Ray 2.61 that the callback touches."""

    class Node:
        def start_api_server(self, *, include_dashboard, raise_on_failure):
            return "started"

    private = SimpleNamespace(
        node=SimpleNamespace(Node=Node),
        ray_constants=SimpleNamespace(ENABLE_RAY_CLUSTER=True, ENABLE_RAY_CLUSTERS_ENV_VAR="WIDE"),
        services=SimpleNamespace(canonicalize_bootstrap_address=lambda addr, temp_dir: None),
        accelerators=SimpleNamespace(tpu=SimpleNamespace(_get_tpu_metadata=lambda key: "asked")),
    )
    monkeypatch.setitem(sys.modules, "ray._private.accelerators", private.accelerators)
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(__version__="2.61.0"))
    monkeypatch.setitem(sys.modules, "ray._private", private)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return private


def start_sweep(address=None):
    launcher = {"_target_": "plugin.RayLauncher", "ray": {"init": {"address": address}}}
    KeepRayLocal().on_multirun_start(OmegaConf.create({"hydra": {"launcher": launcher}}))


def api_server(ray):
    return ray.node.Node().start_api_server(include_dashboard=None, raise_on_failure=False)


@pytest.mark.parametrize("address", [None, "local"])
def test_a_ray_of_our_own_has_no_api_server_and_stays_on_loopback(ray, address):
    start_sweep(address)
    assert api_server(ray) is None
    assert ray.accelerators.tpu._get_tpu_metadata(key="instance-id") is None
    assert not ray.ray_constants.ENABLE_RAY_CLUSTER
    assert os.environ["WIDE"] == "0"


@pytest.mark.parametrize("named_by", ["config", "environment", "ray start"])
def test_a_cluster_of_the_user_is_left_alone(ray, monkeypatch, named_by):
    if named_by == "environment":
        monkeypatch.setenv("RAY_ADDRESS", "auto")
    if named_by == "ray start":
        ray.services.canonicalize_bootstrap_address = lambda addr, temp_dir: "127.0.0.1:6379"
    start_sweep("auto" if named_by == "config" else None)
    assert api_server(ray) == "started"
    assert ray.ray_constants.ENABLE_RAY_CLUSTER


def test_another_version_of_ray_is_not_started(ray):
    sys.modules["ray"].__version__ = "2.62.0"
    with pytest.raises(SystemExit, match=r"version 2\.62\.0.*install Ray 2\.61"):
        start_sweep()
    assert api_server(ray) == "started"


def test_a_ray_that_cannot_be_confined_is_not_started(ray):
    del ray.node.Node.start_api_server
    with pytest.raises(SystemExit, match="cannot keep this Ray off the network"):
        start_sweep()
