"""A scripted mail assistant over an invented mailbox. It makes the synthetic traces of this suite."""
