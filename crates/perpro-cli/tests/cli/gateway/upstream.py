"""An MCP server that does what each call's arguments say, and logs all that it is sent to upstream.log.

Usage: upstream.py legacy|modern [json|sse]. With the second word it serves HTTP, and prints its port. Any path but
/mcp is then an application's endpoint, and it uses TLS if there is a `tls.pem`. Its tools are the words in the file
`tools`, two to a page.
"""

import contextlib
import json
import os
import socket
import ssl
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODERN = sys.argv[1] == "modern"
HOME = Path(__file__).parent
SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "region": {"type": "string", "x-mcp-header": "Region"}},
    "additionalProperties": True,
}
lock = threading.Lock()
held = []
sessions = set()


def log(entry):
    with lock, open(HOME / "upstream.log", "a") as file:
        file.write(json.dumps(entry) + "\n")


def data(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


def call(message, send):
    params = message["params"]
    do = params.get("arguments", {})
    if "die_unless" in do and not (HOME / do["die_unless"]).exists():
        (HOME / do["die_unless"]).touch()
        os._exit(1)
    if do.get("noise"):
        sys.stderr.write("stderr-secret " * 80_000)
        for line in ("", "  ", "working...", '{"level": "info"}', "[1]"):
            send(line)
    time.sleep(do.get("pause", 0))
    for step in range(do.get("steps", 0)):
        token = params.get("_meta", {}).get("progressToken")
        report = {"progressToken": token, "progress": 700 + step, "total": 900, "message": "progress-secret"}
        send({"method": "notifications/progress", "params": report})
        send({"method": "notifications/message", "params": {"level": "info", "data": "log-secret"}})
    for method in do.get("ask", []):
        send({"id": method, "method": method, "params": {}})
    if do.get("announce"):
        send({"method": "notifications/tools/list_changed"})
    if do.get("release"):
        while held:
            held.pop()()
    if "result" in do:
        return do["result"]
    return data({"tag": do.get("tag"), "pid": os.getpid(), "folder": os.getcwd(), "env": sorted(os.environ)})


def answer(message, send):
    method, params = message["method"], message.get("params", {})
    capabilities = {"tools": {}, "resources": {}, "prompts": {}}
    if MODERN and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", {}):
        return None
    if method == "server/discover" and MODERN:
        return {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
    if method == "initialize":
        return {"protocolVersion": "2025-06-18", "capabilities": capabilities}
    if method == "tools/list":
        names, at = (HOME / "tools").read_text().split(","), int(params.get("cursor", 0))
        output = {"type": "object", "required": ["tag"]}
        page = {"tools": [{"name": name, "inputSchema": SCHEMA, "outputSchema": output} for name in names[at : at + 2]]}
        if at + 2 < len(names):
            page["nextCursor"] = "0" if (HOME / "stuck").exists() else str(at + 2)
        return page
    if method == "resources/list":
        return {
            "resources": [{"uri": f"shop://{name}", "name": name, "size": 4321} for name in ("all", "help", "dump")]
        }
    if method == "resources/templates/list":
        return {"resourceTemplates": [{"uriTemplate": "shop://invoices/{id}", "name": "invoice"}]}
    if method == "resources/read":
        last = params["uri"].split("/")[-1]
        value = {"id": int(last)} if last.isdigit() else {"invoices": [{"id": 101}, {"id": 201}]}
        return {"contents": [{"uri": params["uri"], "text": json.dumps(value)}], "cacheScope": "public", "ttlMs": 9}
    if method == "prompts/list":
        return {"prompts": [{"name": name, "arguments": [{"name": "who"}]} for name in ("greet", "gossip")]}
    if method == "prompts/get":
        return {"messages": [{"role": "user", "content": {"type": "text", "text": f"Hi {params['arguments']['who']}"}}]}
    return call(message, send) if method == "tools/call" else None


def handle(message, write, done=lambda: None):
    def send(part):
        write(part if isinstance(part, str) else json.dumps({"jsonrpc": "2.0", **part}))

    def reply():
        result = answer(message, send)
        if result is None:
            send({"id": message["id"], "error": {"code": -32601, "message": "error-secret"}})
        else:
            # A string is spliced in as it is, so that a test can say exactly what the JSON looks like.
            text = result if isinstance(result, str) else json.dumps(result)
            send(f'{{"result":{text},"jsonrpc":"2.0","id":{json.dumps(message["id"])}}}')
        done()

    if message.get("params", {}).get("arguments", {}).get("hold"):
        held.append(reply)
    elif "id" in message and "method" in message:
        reply()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def misbehave(self, flaw, status, body):
        head = f"HTTP/1.1 {status} \r\nContent-Length: {len(body) + (flaw == 'short')}\r\n\r\n".encode()
        self.wfile.write(head)
        time.sleep(0.2 if flaw == "late" else 0)
        with contextlib.suppress(OSError):
            self.wfile.write(body)
            if flaw == "twice":
                time.sleep(0.2)
                self.wfile.write(head + body)
            elif flaw != "late":
                self.connection.shutdown(socket.SHUT_RDWR)
        log({"shown": flaw})

    def serve(self):
        if self.path == "/early":
            self.respond(202, "{}")
            time.sleep(0.5)
            return log({"read": len(self.rfile.read(int(self.headers["Content-Length"])))})
        message = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"verb": self.command, "path": self.path, "headers": headers, "port": self.client_address[1]}
        if self.path != "/mcp":
            log({**request, "body": message})
            if message.get("hang_up"):
                self.close_connection = True
                return None
            body = (HOME / "body").read_text() if (HOME / "body").exists() else '{"ok": true}'
            if "flaw" in message:
                return self.misbehave(message["flaw"], message["status"], body.encode())
            return self.respond(message.get("status", 200), body, Location="/elsewhere")
        log({**request, **message})
        extra = {}
        if (HOME / "forget").exists():
            (HOME / "forget").unlink()
            sessions.clear()
        if message.get("method") == "initialize":
            extra["Mcp-Session-Id"] = uuid.uuid4().hex
            sessions.update(extra.values())
        elif not MODERN and headers.get("mcp-session-id") not in sessions:
            return self.respond(404 if "mcp-session-id" in headers else 400, "no session")
        if not ("id" in message and "method" in message):
            return self.respond(202, "")
        lines, done = [], threading.Event()
        handle(message, lines.append, done.set)
        done.wait()
        if sys.argv[2] == "json":
            return self.respond(200, lines[-1], Content_Type="application/json", **extra)
        events = ": hello\r\nid: 0\r\ndata:\r\n\r\n" + "".join(
            f"event: message\r\ndata: {line}\r\n\r\n" for line in lines
        )
        return self.respond(200, events, Content_Type="text/event-stream", **extra)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


if len(sys.argv) > 2:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if (HOME / "tls.pem").exists():
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(HOME / "tls.pem", HOME / "tls.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    print(server.server_port, flush=True)
    server.serve_forever()
print("upstream 1.0 is starting\n", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    log({**message, "raw": line})
    handle(message, lambda text: print(text, flush=True))
