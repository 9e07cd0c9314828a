import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These runs are so short that optimising their code costs more than it saves."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
