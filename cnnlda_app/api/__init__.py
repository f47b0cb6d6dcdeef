"""The Python interface, which `cnnlda_app` exports and the command line calls."""
