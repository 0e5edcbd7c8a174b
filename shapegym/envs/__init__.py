"""Tasks and their signals. Nothing here knows about shaping."""
