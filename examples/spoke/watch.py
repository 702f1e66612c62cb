"""Prints a cluster's assignments whenever they change: watch.py HOST:PORT CA CERT KEY."""

import random
import sys
import time
from pathlib import Path

import grpc
from placementhub.v1 import assignment_pb2, assignment_pb2_grpc

server, ca, certificate, key = sys.argv[1:]
revision = ""
assigned: set[str] = set()
while True:
    files = (Path(name).read_bytes() for name in (ca, key, certificate))
    with grpc.secure_channel(server, grpc.ssl_channel_credentials(*files)) as channel:
        hub = assignment_pb2_grpc.AssignmentServiceStub(channel)
        try:
            for message in hub.WatchAssignments(assignment_pb2.WatchAssignmentsRequest(revision=revision)):
                revision = message.revision
                if message.HasField("snapshot"):
                    assigned = {f"{a.namespace}/{a.name}" for a in message.snapshot.assignments}
                elif message.HasField("changes"):
                    assigned |= {f"{a.namespace}/{a.name}" for a in message.changes.applied}
                    assigned -= {f"{a.namespace}/{a.name}" for a in message.changes.removed}
                else:
                    continue
                print(sorted(assigned), flush=True)
                hub.Acknowledge(assignment_pb2.AcknowledgeRequest(revision=revision))
        except grpc.RpcError as error:  # An error never means "run nothing".
            print(error, file=sys.stderr)
    time.sleep(random.uniform(0, 5))
