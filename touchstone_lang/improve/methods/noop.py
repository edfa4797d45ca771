"""The control: hands the harness back as it came."""

import json
import sys

if __name__ == "__main__":
    print(json.dumps({"format": 1, "candidate": json.load(sys.stdin)["harness"]}))
