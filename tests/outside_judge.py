"""Exits with 0 if pyx12 finds no fault in the file."""

import logging
import sys

import pyx12.params
import pyx12.x12n_document

logging.basicConfig(level=logging.WARNING)
is_valid = pyx12.x12n_document.x12n_document(pyx12.params.params(), sys.argv[1], None, None)
sys.exit(0 if is_valid else 1)
