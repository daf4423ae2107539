"""Takes every message of a file as Python's values: `READER FILE`. Prints their number and the seconds."""

import sys
import time
import warnings

import pyx12.x12file
import recordmill
from pydifact.segmentcollection import RawSegmentCollection

reader, path = sys.argv[1:]
warnings.simplefilter("ignore")
began = time.perf_counter()
if reader == "pydifact":
    with open(path, encoding="utf-8") as file:
        count = sum(one.tag == "UNH" for one in RawSegmentCollection.from_str(file.read()).segments)
elif reader == "pyx12":
    with open(path, encoding="utf-8") as file:
        count = sum(one.get_seg_id() == "ST" for one in pyx12.x12file.X12Reader(file))
else:
    count = sum(1 for _ in recordmill.read(path, each="message"))
print(count, time.perf_counter() - began)
