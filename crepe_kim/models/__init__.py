"""The two networks, as Functional models of stock layers."""
