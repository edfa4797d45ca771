"""What a run produced, as plain values. The store keeps them; decisions, reports and training read them."""
