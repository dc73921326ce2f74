"""Drafting tasks from runs that are known to be good, and what `mutate` and `probe` share with that."""
