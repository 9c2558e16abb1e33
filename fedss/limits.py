"""What a study may ask for. Both sides refuse anything past these, before they allocate."""

MIN_SITES = 3  # without noise: with two, each would learn the other's sums from the total
MIN_NOISY_SITES = 2
MAX_SITES = 1000
MAX_PEOPLE = 100_000_000  # in a whole study: their integers must fit in 63 bits
MAX_COLUMNS = 2000
MAX_LEVELS = 1000
MAX_ENCODED_COLUMNS = 4096  # a numeric column is one, a categorical column one for each level
MAX_NAME_LENGTH = 1000
MAX_PUBLIC_ROWS = 1_000_000  # in the public file
MAX_CENTRES = 5000  # the public rows that are broadcast
MAX_FEATURES = 5000
MAX_PERSON_ROWS = 250_000  # they are held in memory together
MAX_QUESTIONS = 100
MAX_ROUNDS = 5000
MAX_PARTS = 8192  # statistics in one query
MAX_NODES = 50_000  # in all of a query's expressions
MAX_NODE_DEPTH = 200
MAX_NODE_WIDTH = 2**13  # numbers that one node gives for a row
MAX_ROW_NUMBERS = 2**18  # that all of a query's nodes give for a row
MAX_WORDS = 2**20  # numbers in one contribution
MAX_REQUEST_BYTES = 2**24  # a message to the aggregator
MAX_REPLY_BYTES = 2**28  # a message from it
