"""Tables, figures and one HTML page for a folder of runs."""
