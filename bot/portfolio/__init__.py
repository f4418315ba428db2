"""From signals and the book to share targets. It is pure: start at `targets.choose_targets`."""
