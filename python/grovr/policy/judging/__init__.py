"""Rules against their rivals, on rows that did not choose them."""
