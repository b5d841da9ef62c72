"""Files in and out. Each format's reader yields its rows as consecutive tables."""
