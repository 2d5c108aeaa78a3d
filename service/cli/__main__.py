"""`python -m sohmm.service.cli`, for when the `sohmm` script is not on the path."""

from sohmm.service.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
