"""`python -m plantrank`."""

from plantrank.cli.app import main

if __name__ == "__main__":
    main()
