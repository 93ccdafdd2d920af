"""Statistics as pure functions of arrays. Whatever is random takes the caller's generator."""
