import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from mtica.learning import Block, CatalogueNetwork


class Saturating(CatalogueNetwork):
    """Each good has a worth, and each further lot adds less."""

    @nn.nowrap
    def blocks(self):
        goods = self.catalogue.goods
        return {
            "worth": Block(np.full(goods, 1 / goods), log_sd=1.0, spread=0.6, role="money"),
            "crowding": Block(np.ones(1), log_sd=1.0, spread=0.2, role="common"),
        }

    def head(self, shares):  # [..., goods], each from 0 to 1 -> [...]
        worth, crowding = self.weights["worth"], self.weights["crowding"][0]
        filled = shares @ worth / (worth.sum() + 1e-12)
        return worth.sum() * filled / jnp.sqrt(1 + crowding * filled)
