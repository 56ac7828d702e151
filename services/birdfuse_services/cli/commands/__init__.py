"""One module per family of commands, each with its own `app`. They import late, to keep `--help` quick."""
