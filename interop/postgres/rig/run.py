"""`python -m rig.run COMMAND...` runs a command beside a new cluster, and then removes the cluster.

The URL of a database is in COREKEEP_TEST_POSTGRES, and replaces an argument that is `{}`.
"""

import os
import subprocess
import sys
from contextlib import closing

from rig import cluster


def main(command: list[str]) -> int:
    binaries = cluster.programs()
    if binaries is None or not command:
        print(f"{__doc__}It needs Debian's postgresql package.", file=sys.stderr)
        return 2
    with closing(cluster.Cluster(binaries)) as server:
        server.create()
        url = server.url(server.new_database(), host="127.0.0.1")
        return subprocess.call(
            [url if word == "{}" else word for word in command],
            env={**os.environ, "COREKEEP_TEST_POSTGRES": url},
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
