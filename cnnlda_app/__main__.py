"""`python -m cnnlda_app` is the `cnnlda` command."""

from cnnlda_app.cli import main

if __name__ == "__main__":
    main()
