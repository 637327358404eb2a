"""Jobs on a backend: where they run, what they cost, and the journal that remembers them."""
