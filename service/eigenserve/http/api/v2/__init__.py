"""The Open Inference Protocol, which is served under `/v2`."""
