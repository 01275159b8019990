"""Our code timed side by side with the usual way of writing it. See docs/speed.md."""
