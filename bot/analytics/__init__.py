"""Typed results, worked out from a store. Nothing here renders them."""
