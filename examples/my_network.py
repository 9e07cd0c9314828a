import flax.linen as nn


class Perceptron(nn.Module):
    width: int

    @nn.compact
    def __call__(self, shares):  # [goods], each from 0 to 1 -> a scalar
        return nn.Dense(1)(nn.relu(nn.Dense(self.width)(shares)))[0]
