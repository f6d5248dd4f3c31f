"""Prints the seconds that samply takes to give lines for a profile's addresses: SAMPLY PROFILE.

samply does that only as a server, when the Firefox Profiler asks. This makes the same request, and is run
in a network namespace of its own.
"""

import gzip
import http.client
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import unquote


def request(path: Path) -> bytes:
    profile = json.loads(gzip.decompress(path.read_bytes()))
    addresses = set()
    for thread in profile["threads"]:
        for address, function in zip(
            thread["frameTable"]["address"], thread["frameTable"]["func"], strict=True
        ):
            resource = thread["funcTable"]["resource"][function]
            if address >= 0 and resource >= 0:
                addresses.add((thread["resourceTable"]["lib"][resource], address))
    # The kernel's frames are left out, as dlight has none here.
    wanted = [(lib, address) for lib, address in addresses if "kernel" not in profile["libs"][lib]["name"]]
    libs = [[lib["debugName"], lib["breakpadId"]] for lib in profile["libs"]]
    return json.dumps({"jobs": [{"memoryMap": libs, "stacks": [sorted(wanted)]}]}).encode()


def main(samply: str, profile: str) -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    body = request(Path(profile))
    with subprocess.Popen(
        [samply, "load", "--no-open", profile], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            urls = (
                re.search(r"symbolServer=http://([^/]+)(/\w+)", unquote(line)) for line in server.stdout or []
            )
            host, token = next(url for url in urls if url).groups()
            connection = http.client.HTTPConnection(host)
            start = time.perf_counter()
            connection.request("POST", f"{token}/symbolicate/v5", body)
            answer = connection.getresponse().read()
            seconds = time.perf_counter() - start
        finally:
            server.terminate()
    if not any("line" in frame for frame in json.loads(answer)["results"][0]["stacks"][0]):
        sys.exit("samply gave no lines")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
