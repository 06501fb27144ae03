"""`python -m plantrank`."""

from plantrank.cli.app import console

if __name__ == "__main__":
    console()
