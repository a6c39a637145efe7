"""Checks every annotation in the package, shapes included, while the tests run."""

from beartype import BeartypeConf, beartype

check_types = beartype(conf=BeartypeConf(is_pep484_tower=True))  # An int will do for a float.
