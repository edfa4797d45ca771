"""An MCP server of the protocol's first version, without the SDK: over stdio, or as a reply for `ModelServer`."""

import json
import sys

PAGES = {None: ("first", ""), "": ("read_file", "more"), "more": ("last", "more")}  # its last cursor is its own
PARTS = [
    {"type": "text", "text": "Here."},
    {"type": "image", "data": "AA==", "mimeType": "image/png"},
    {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "Inside."}},
    {"type": "resource", "resource": {"uri": "file:///a.bin", "blob": "AA=="}},
]


def answer(request):
    params = request.get("params") or {}
    match request["method"], params.get("name"):
        case "initialize", _:
            about = {"name": "older", "version": "1"}
            return {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list", _:
            name, cursor = PAGES[params.get("cursor")]
            return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}}], "nextCursor": cursor}}
        case "tools/call", "first":
            return {"result": {"content": PARTS}}
        case "tools/call", "read_file":
            return {"result": {"content": PARTS[1:2], "structuredContent": {"width": 1}}}
        case "tools/call", _:
            return {"error": {"code": -32602, "message": "needs a city"}}
    return {"error": {"code": -32601, "message": "unknown method"}}


def reply(request):
    return {"jsonrpc": "2.0", "id": request["id"], **answer(request)}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps(reply(request)), flush=True)
