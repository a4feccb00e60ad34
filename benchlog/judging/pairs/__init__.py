"""Says which series need pairs, and when their pairs have settled them."""
