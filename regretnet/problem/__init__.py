"""What is sold and to whom: settings, distributions and reports."""
