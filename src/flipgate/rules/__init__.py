"""One file per rule kind, and the value patterns and selectors that they share."""
