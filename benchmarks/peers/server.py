"""An OpenAI-compatible server that adds two numbers, or as a judge says yes, as cheaply as Python can.

Usage: server.py PORT DELAY
"""

import asyncio
import re
import sys

import uvloop

PORT, DELAY = int(sys.argv[1]), float(sys.argv[2])
BODY = (
    '{"id":"c","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"finish_reason":"stop",'
    '"message":{"role":"assistant","content":"The answer is %d."}}],'
    '"usage":{"prompt_tokens":14,"completion_tokens":6,"total_tokens":20}}'
)
VERDICT = BODY.replace("The answer is %d.", r"{\"reason\": \"It adds up.\", \"verdict\": \"yes\"}").encode()


class Adder(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def data_received(self, data):
        self.buffer += data
        head, separator, rest = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        if not separator or (length and len(rest) < int(length[1])):
            return
        self.buffer = b""
        question = re.search(rb"What is (\d+) \+ (\d+)", rest)
        body = (BODY % (int(question[1]) + int(question[2]) if question else 0)).encode()
        body = VERDICT if b"verdict" in rest else body
        reply = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
        if DELAY:
            asyncio.get_running_loop().call_later(DELAY, self.transport.write, reply)
        else:
            self.transport.write(reply)


async def main():
    server = await asyncio.get_running_loop().create_server(Adder, "127.0.0.1", PORT, backlog=1024)
    print("ready", flush=True)
    await server.serve_forever()


uvloop.run(main())
