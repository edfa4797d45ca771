"""An MCP server, over stdio or on the socket whose descriptor is its argument."""

import gc
import os
import socket
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ResourceLink, ToolAnnotations

gc.freeze()  # or its last collection takes as long as its work
server = MCPServer("counter")
added = []


@server.tool(description="Add to the total.")
def add(n: int) -> int:
    if n < 0:
        raise ToolError("no negatives")
    added.append(n)
    return sum(added)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def token(context: Context) -> str:
    return os.environ.get("GIVEN") or context.request_context.request.headers["authorization"]


@server.tool()
def crash() -> str:
    print("out of fuel", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool(name="total.link", structured_output=False)
def link() -> ResourceLink:
    return ResourceLink(name="total", uri="counter://total")


if len(sys.argv) > 1:
    import uvicorn

    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
