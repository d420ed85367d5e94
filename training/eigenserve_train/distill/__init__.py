"""Teaching a network the exact embedding. The only user of JAX."""
