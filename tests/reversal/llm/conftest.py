import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.settings import reversal_params


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers_seen.append(str(self.headers))
        about = {"root": self.server.weights, "created": len(self.server.headers_seen)}
        listing = {"data": [{"id": model, **about} for model in self.server.models]}
        self.reply(200 if self.server.weights else 404, {}, json.dumps(listing))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.loads(body["messages"][-1]["content"])
        self.server.bodies.append(body)
        self.server.asked.append(data)
        self.server.authorization = self.headers["Authorization"]
        self.server.headers_seen.append(str(self.headers))
        self.reply(*self.server.behave(data))

    def reply(self, status, headers, content):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


class Fake(ThreadingHTTPServer):
    """An OpenAI-compatible server on a free loopback port. Replace `behave` to make it misbehave."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked, self.bodies, self.behave = [], [], self.answer
        self.weights, self.headers_seen = "/weights/first", []
        self.models = [reversal_params().model, "other"]
        self.closing = threading.Event()

    def params(self, **changes):
        return reversal_params(**{"backend": "llm", "base_url": f"{self.url}/v1", "retries": 0, **changes})

    def right_answer(self, data):
        if "inversion" in data:
            return json.dumps({"consistent": True})
        return json.dumps({"inversion": data["sentence"].replace("increased", "decreased")})

    def answer(self, data):
        return self.says(self.right_answer(data))

    def says(self, content, ending="stop", **fields):
        message = {"role": "assistant", "content": content, **fields}
        return 200, {}, json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": ending}]})

    def fails(self, status, text=""):
        return status, {"Retry-After-Ms": "1"}, json.dumps({"error": {"message": text}})


@pytest.fixture
def start_fake(monkeypatch):
    monkeypatch.delenv("MRID_LLM_API_KEY", raising=False)
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)  # slow, and of no use to HTTP
    started = []

    def start():
        started.append(Fake())
        threading.Thread(target=started[-1].serve_forever, args=(0.01,), daemon=True).start()
        return started[-1]

    yield start
    for server in started:
        server.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def fake(start_fake):
    return start_fake()
