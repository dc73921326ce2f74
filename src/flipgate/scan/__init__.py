"""A policy over production traces, which have no tasks: streamed, followed, or spread over a cluster."""
