"""Adversarial tasks for a team's own agent, and the summary of a run of them."""
