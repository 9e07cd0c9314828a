# The method of Feng, Narasimhan and Parkes: ReLU payments and an augmented Lagrangian.
_target_: regretnet.PaperRegretNet
steps: 10000
width: 32
depth: 2
learning_rate: 1e-3
profiles: 16384
batch: 64
misreports: 64
opponents: 16
rho: 10.0
first_multiplier: 5.0
inner_steps: 100
