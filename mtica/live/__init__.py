"""An auction with real bidders, through spreadsheet files: the `mtica-live` command."""
