"""What a chain calls the columns that it works out, and the files that it needs for them."""

import re

WORD, LENGTH = "word_", "text_length"
DERIVED = re.compile(rf"atom_\d+|{WORD}.+|{LENGTH}|(ndvi|ndwi|mndwi|ndbi|evi|bsi)_(mean|sd)")
DICTIONARY_FILE, EMBEDDER_FILE, READING_FILE = "dictionary.npz", "embedder.npz", "reading.json"
