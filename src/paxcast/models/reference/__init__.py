"""The field's baselines, as thin wrappers over their libraries."""
