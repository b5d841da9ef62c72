"""Row blocks: their solver state, and the places where they can live."""
