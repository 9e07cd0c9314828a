"""Writes tables and figures for a folder of runs. Installed, this is `mtica-report`."""

from mtica.experiment.report.cli import main

if __name__ == "__main__":
    main()
