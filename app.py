"""Start the dashboard. Takes the options of `cnnlda serve`."""

import sys

from cnnlda_app.cli import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
