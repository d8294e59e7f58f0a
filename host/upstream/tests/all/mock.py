"""An awkward MCP server: mock.py stdio|json|events|sse legacy|modern [QUIRK[=VALUE]...]"""

import itertools
import json
import os
import queue
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

transport, era, *rest = sys.argv[1:]
quirks = dict((quirk.split("=", 1) + [""])[:2] for quirk in rest)
modern = era == "modern"
P = "io.modelcontextprotocol/"
ids, answers, seen, sessions, listens, subscribed, broken_off = itertools.count(1), {}, [], {}, {}, set(), {}
tools = [
    {"name": f"t{n}", "title": "T", "inputSchema": {"$defs": {"X": {}}}} for n in range(int(quirks.get("tools", 5)))
]
if "bad-header" in quirks:
    tools.append({"name": "bad", "inputSchema": {"properties": {"a": {"type": "number", "x-mcp-header": "A"}}}})
if "pids" in quirks:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open(quirks["pids"], "w") as pids:
        pids.write(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")


def note(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


def announce(outside, method, **params):
    for id, (send, wanted) in list(listens.items()):
        if (
            params.get("uri") in wanted.get("resourceSubscriptions", [])
            or not params
            and wanted.get("toolsListChanged")
        ):
            send(note(method, **params, _meta={P + "subscriptionId": id}))
    if not modern and (not params or params["uri"] in subscribed):
        outside(note(method, **params))


def ask(send, method, withdraw=False):
    id = f"s{next(ids)}"
    answers[id] = queue.Queue()
    send({"jsonrpc": "2.0", "id": id, "method": method, "params": {"message": "Name?"}})
    if withdraw:
        return send(note("notifications/cancelled", requestId=id))
    return answers[id].get()


def call(id, params, raw, send, outside, headers):
    name, args = params["name"], params.get("arguments", {})
    if name == "echo":
        return {"raw": raw, "headers": headers, "pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)}
    if name == "seen":
        return {
            "seen": seen,
            "uris": sorted(subscribed | {u for _, w in listens.values() for u in w.get("resourceSubscriptions", [])}),
        }
    if name == "verbatim":
        return send(f'{{"result":{args["text"]},"jsonrpc":"2.0","id":{id}}}')
    if name == "big":
        return send(json.dumps({"result": {"text": "x" * args["size"]}, "jsonrpc": "2.0", "id": id}))
    if name == "progress":
        for step in range(args["steps"]):
            time.sleep(args.get("pause", 0))
            send(note("notifications/progress", progressToken=params["_meta"]["progressToken"], progress=step))
    if name == "log":
        send(note("notifications/message", level="info", data="hello"))
    if name == "hang":
        send(note("notifications/progress", progressToken=params["_meta"]["progressToken"], progress=0))
        time.sleep(600)
    if name == "ask" and modern:
        if "inputResponses" in params:
            return {"answer": params["inputResponses"]["name"], "state": params["requestState"]}
        if "requestState" not in params:
            return {"resultType": "input_required", "requestState": "first"}
        question = {"method": "elicitation/create", "params": {"message": "Name?"}}
        return {
            "resultType": "input_required",
            "requestState": params["requestState"] + " é",
            "inputRequests": {"name": question},
        }
    if name == "ask":
        answer = ask(
            outside if args.get("outside") else send, args.get("method", "elicitation/create"), args.get("withdraw")
        )
        return {"answer": answer and answer.get("result", "refused")}
    if name == "ask-later":
        threading.Timer(0.3, lambda: seen.append(ask(outside, "roots/list"))).start()
    if name == "insist":
        return {"resultType": "input_required", "inputRequests": {"again": {"method": "roots/list"}}}
    if name == "change":
        tools.append({"name": "new"})
        announce(outside, "notifications/tools/list_changed")
    if name == "touch":
        announce(outside, "notifications/resources/updated", uri=args["uri"])
    if name == "noise":
        sys.stderr.write("e" * 300_000 + " last words " + os.environ.get("API_KEY", ""))
        sys.stderr.flush()
        send("Listening on stdio")
        send({"level": 30, "id": id, "result": "a log line"})
    if name == "flood":
        for _ in range(30_000):
            send(note("notifications/message", level="info", data="x"))
    if name == "crash":
        os._exit(3)
    if name == "forget":
        subscribed.clear()
        sessions.clear()
    if name == "break-off":
        broken_off["e1"] = {"jsonrpc": "2.0", "id": id, "result": {"resumed": True}}
        return send(None)
    if name == "reach":

        def works(action):
            try:
                action()
                return True
            except PermissionError:
                return False

        return {
            "read": works(lambda: open(args["path"]).close()),
            "write": works(lambda: open(args["path"], "a").close()),
            "socket": works(lambda: socket.socket().close()),
        }
    return {"content": []}


def handle(raw, send, outside, headers):
    message = json.loads(raw)
    id, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if method is None:
        return answers[id].put(message)
    seen.append({"method": method, "id": id, "params": params, "port": headers.get("port")})
    if method == "notifications/cancelled":
        listens.pop(params["requestId"], None)
    if id is None:
        return
    fail = lambda code: send({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "no"}})
    capabilities = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "logging": {}}
    if method == "server/discover" and not modern:
        how = quirks.get("probe", "-32601")
        return os._exit(1) if how == "exit" else None if how == "silent" else fail(int(how))
    if modern and params.get("_meta", {}).get(P + "protocolVersion") != "2026-07-28":
        return fail(-32602)
    if method == "server/discover":
        result = {"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": "Be kind."}
    elif method == "initialize":
        result = {
            "protocolVersion": quirks.get("revision", params["protocolVersion"]),
            "capabilities": capabilities,
            "instructions": "Be kind.",
        }
    elif method == "tools/list":
        start = {None: 0, "": 2}.get(params.get("cursor")) if not params.get("cursor") else int(params["cursor"])
        result = {"tools": tools[start : start + 2] + ([{"name": headers["x-org"]}] if "x-org" in headers else [])}
        if start + 2 < len(tools) or "endless" in quirks:
            result["nextCursor"] = str(start + 2) if start else ""
    elif method == "resources/list":
        result = {"resources": [{"uri": "ui://a", "name": os.getcwd()}]}
    elif method in ("resources/subscribe", "resources/unsubscribe"):
        (subscribed.add if method == "resources/subscribe" else subscribed.discard)(params["uri"])
        result = {}
    elif method == "subscriptions/listen":
        listens[id] = (send, params["notifications"])
        return send(note("notifications/subscriptions/acknowledged", _meta={P + "subscriptionId": id}))
    elif method == "logging/setLevel":
        result = {}
    elif method == "tools/call":
        result = call(id, params, raw, send, outside, headers)
    else:
        return fail(-32601)
    if result is not None:
        send({"jsonrpc": "2.0", "id": id, "result": result})


def text(message):
    return message if isinstance(message, str) else json.dumps(message)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, status, body="", **headers):
        self.begin(status, {"content-type": "application/json", "content-length": len(body.encode()), **headers})
        self.wfile.write(body.encode())

    def stream(self, **headers):
        self.begin(200, {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked", **headers})
        self.chunk(": ping\r\n\r\n")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data.encode()), data.encode()))

    def event(self, message):
        self.chunk(
            "id: e1\r\nretry: 30\r\ndata:\r\n\r\n"
            if message is None
            else f"event: message\r\ndata: {text(message)}\r\n\r\n"
        )

    def until_closed(self):
        self.rfile.read(1)
        self.close_connection = True

    def do_GET(self):
        session = self.headers.get("mcp-session-id")
        if transport == "sse":
            session = f"session-{next(ids)}"
            self.stream()
            sessions[session] = self.event
            self.chunk(f"event: endpoint\r\ndata: {quirks.get('endpoint', '/messages')}?{session}\r\n\r\n")
        elif self.headers.get("last-event-id") in broken_off:
            self.stream()
            self.event(broken_off.pop(self.headers["last-event-id"]))
        elif session in sessions:
            sessions[session] = self.event
            self.stream()
        else:
            return self.whole(404)
        self.until_closed()

    def do_CONNECT(self):
        if not self.path.startswith("mcp.invalid:"):
            self.whole(403)
            return
        far = socket.create_connection(("127.0.0.1", int(quirks["tunnel"])))
        self.begin(200, {})

        def copy(source, sink):
            while data := source.recv(65536):
                sink.sendall(data)

        threading.Thread(target=copy, args=(far, self.connection), daemon=True).start()
        copy(self.connection, far)
        self.close_connection = True

    def do_DELETE(self):
        seen.append({"method": "DELETE"})
        self.whole(200)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"])).decode()
        message, session = json.loads(raw), self.headers.get("mcp-session-id")
        headers = {name.lower(): value for name, value in self.headers.items()} | {
            "port": self.client_address[1],
            "path": self.path,
        }
        if "needs" in quirks and quirks["needs"] not in headers:
            return self.whole(401)
        if "outage" in quirks and message.get("method") == "server/discover":
            return self.whole(int(quirks["outage"]))
        if "redirect" in quirks and self.path == "/mcp":
            return self.whole(307, location=quirks["redirect"])
        if transport == "sse":
            if "?" not in self.path:
                return self.whole(405)
            send = sessions[self.path.split("?")[1]]
            self.whole(202, "Accepted")
            return threading.Thread(target=handle, args=(raw, send, send, headers), daemon=True).start()
        extra = {}
        if message.get("method") == "initialize":
            session = extra["mcp-session-id"] = f"session-{next(ids)}"
            sessions[session] = None
        elif not modern and session not in sessions:
            status = int(quirks.get("expired", 404)) if session else 400
            return self.whole(
                status, json.dumps({"jsonrpc": "2.0", "error": {"code": -32000, "message": "No valid session ID"}})
            )
        outside = lambda message: sessions[session](message)
        if "method" not in message or "id" not in message:
            handle(raw, None, outside, headers)
            return self.whole(202)
        if modern and headers.get("mcp-method") != message["method"]:
            return self.whole(400)
        if transport == "json" and message["method"] != "subscriptions/listen":
            sent = []
            handle(raw, sent.append, outside, headers)
            return self.whole(404 if modern and "-32601" in text(sent[-1]) else 200, text(sent[-1]), **extra)
        self.stream(**extra)
        if modern and (message["method"] == "subscriptions/listen" or message["params"].get("name") == "hang"):
            threading.Thread(target=handle, args=(raw, self.event, outside, headers), daemon=True).start()
            self.until_closed()
            listens.pop(message["id"], None)
            return seen.append({"method": "closed", "params": {"requestId": message["id"]}})
        handle(raw, self.event, outside, headers)
        self.chunk("")


if transport == "stdio":
    lock = threading.Lock()

    def write(message):
        with lock:
            print(text(message), flush=True)

    time.sleep(float(quirks.get("slow", 0)))
    for line in sys.stdin:
        if '"tools/call"' in line:
            threading.Thread(target=handle, args=(line.rstrip("\n"), write, write, {}), daemon=True).start()
        else:
            handle(line, write, write, {})
    if "pids" in quirks:
        time.sleep(600)
else:
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(quirks.get("port", 0))), Handler)
    if "tls" in quirks:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(quirks["tls"] + "/cert.pem", quirks["tls"] + "/key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_address[1], flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
os._exit(0)
