"""Keeps a Ray that a sweep starts for itself off the network."""

import os

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from mtica.errors import MticaError
from mtica.experiment.messages import fail

# The version whose private modules are patched here; pyproject.toml has the same bound.
_KNOWN = "2.61"


class KeepRayLocal(Callback):
    """Binds such a Ray to the loopback address, and leaves out its API server.

    That server asks the metadata services of three clouds where it is, even with usage statistics
    off, and on a TPU host Ray asks one about its chips. No setting of Ray prevents either, so this
    reaches into its private modules.
    """

    def on_multirun_start(self, config: DictConfig, **kwargs: str) -> None:
        launcher = config.hydra.launcher
        if not launcher._target_.endswith(".RayLauncher"):
            return
        try:
            _confine(launcher.ray.init.get("address"), launcher.ray.init.get("_temp_dir"))
        except Exception as error:
            # Hydra would turn an ordinary exception into a warning and start Ray as it is.
            advice = f"install Ray {_KNOWN}, or start a cluster and set RAY_ADDRESS"
            fail(MticaError(f"cannot keep this Ray off the network ({error}); {advice}"))


def _confine(address: str | None, temp_dir: str | None) -> None:
    if (address or os.environ.get("RAY_ADDRESS") or "local") != "local":
        return
    import ray
    from ray._private import node, ray_constants, services

    # Without an address, Ray joins a cluster that `ray start` left running.
    if services.canonicalize_bootstrap_address(address, temp_dir) is not None:
        return
    if not ray.__version__.startswith(f"{_KNOWN}."):
        raise MticaError(f"it is version {ray.__version__}")
    if not hasattr(node.Node, "start_api_server"):
        raise MticaError("its API server was not found")
    from ray._private.accelerators import tpu

    node.Node.start_api_server = lambda *args, **kwargs: None
    tpu._get_tpu_metadata = lambda key: None
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
