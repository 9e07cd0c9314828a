"""Files that people write and read: tables, amounts, bundles and rules. Nothing imports JAX."""
