"""Runs one auction or a sweep. Installed, this is `mtica-train`."""

from mtica.experiment.cli import main

if __name__ == "__main__":
    main()
