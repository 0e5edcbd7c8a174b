"""``python -m shapegym``."""

from shapegym.cli import main

if __name__ == "__main__":
    main()
