"""Builds, serialises and sorts many small objects."""

import json

for _ in range(12):
    records = [{"id": n, "name": f"item {n}", "tags": [str(n % 7), str(n % 11)]} for n in range(10_000)]
    json.loads(json.dumps(records)).sort(key=lambda record: record["name"])
