"""An HTTP front end for the API function, so that real clients can call it."""

import base64
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from rig.emulator import Function, gateway_event

#: The gateway passes these on as text, and any other type in base64.
TEXT_TYPES = ("application/json", "text/")


@contextmanager
def gateway(function: Function, events: list[Any]) -> Iterator[str]:
    """Runs the front end and yields its URL. Appends each event that it sends to `events`."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            event = gateway_event(self.command, self.path, "")
            event["headers"] = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.headers.get("content-type", "").startswith(TEXT_TYPES):
                event["body"] = body.decode(errors="replace")
            else:
                event |= {"body": base64.b64encode(body).decode(), "isBase64Encoded": True}
            events.append(event)

            reply = function.invoke(event)
            # A status that no client retries, so that a failed invocation fails the check at once.
            self.send_response(reply.get("statusCode", 418))
            self.end_headers()
            self.wfile.write((reply.get("body") or reply.get("errorMessage", "")).encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    # One request at a time, which is all that the emulator takes.
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
