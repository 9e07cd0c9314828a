"""Configs, runs, result files and reports. The only code that knows Hydra and wandb."""
