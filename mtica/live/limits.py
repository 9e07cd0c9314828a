"""The largest input that a live auction takes."""

# The first three repeat the mechanism's own limits, whose modules take seconds to import JAX.
MAX_BIDDERS = 1_000
MAX_LOTS = 5_000
MAX_QUERIES = 500

MAX_OWN_BUNDLES = 100
MAX_NAME_LENGTH = 200
MAX_FILE_BYTES = 16_000_000
MAX_AMOUNT = 10**15
MAX_DECIMALS = 30
MAX_SEED = 2**63 - 1
