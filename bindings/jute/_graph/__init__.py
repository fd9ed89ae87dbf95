"""The functions of the top level that extend, run or inspect the lazy graph."""
