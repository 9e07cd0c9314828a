import jax
import numpy as np

from regretnet.methods.regret.soap import scale_by_soap


def test_a_steady_gradient_is_whitened_to_its_polar_factor():
    gradient = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
    soap = scale_by_soap()
    update, state = jax.jit(soap.update), soap.init(gradient)
    for _ in range(600):
        direction, state = update(gradient, state)
    left, _, right = np.linalg.svd(gradient)
    np.testing.assert_allclose(direction, left @ right, atol=0.02)
