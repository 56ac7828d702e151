"""Text that is safe to print."""


def visible(text: str) -> str:
    """A file's name must not steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
