"""Serves all-MiniLM-L6-v2 on loopback, behind OpenAI's embeddings protocol.

usage: serve.py MODEL_DIRECTORY PORT, with the key in EMBEDDINGS_API_KEY
"""

import hmac
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

NAMES = ("sentence-transformers/all-MiniLM-L6-v2", "all-MiniLM-L6-v2")
TOKENS = 256  # The model's own limit, past which sentence-transformers also cuts.
TEXTS = 256
BODY_BYTES = 16 << 20


class Model:
    def __init__(self, directory: str) -> None:
        tokenizer = Tokenizer.from_file(f"{directory}/tokenizer.json")
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=TOKENS)
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Calls run side by side instead.
        self.session = onnxruntime.InferenceSession(
            f"{directory}/model.onnx", options, providers=["CPUExecutionProvider"]
        )

    def embed(self, text: str) -> list[float]:
        """The mean over the tokens, scaled to length 1, as the model's card prescribes."""
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self.session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0)
        return [float(number) for number in mean / np.linalg.norm(mean)]


class Handler(BaseHTTPRequestHandler):
    model: Model

    def do_POST(self) -> None:
        given = self.headers.get("Authorization", "").encode()
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= BODY_BYTES:
                return self.refuse(413, "the body is over 16 MiB")
            body = self.rfile.read(length)
            if not hmac.compare_digest(given, b"Bearer " + os.environb[b"EMBEDDINGS_API_KEY"]):
                return self.refuse(401, "the key is wrong")
            if self.path != "/v1/embeddings":
                return self.refuse(404, "the only route is POST /v1/embeddings")
            request = json.loads(body)
            name, texts = request["model"], request["input"]
        except (ValueError, KeyError, TypeError):
            return self.refuse(400, "expected a JSON object with model and input")
        if name not in NAMES:
            return self.refuse(404, f"the only model is {NAMES[0]}")
        texts = texts if isinstance(texts, list) else [texts]
        if not 0 < len(texts) <= TEXTS or not all(isinstance(t, str) and t for t in texts):
            return self.refuse(400, f"input takes 1 to {TEXTS} texts, none of them empty")
        data = [
            {"object": "embedding", "index": index, "embedding": self.model.embed(text)}
            for index, text in enumerate(texts)
        ]
        self.answer(200, {"object": "list", "model": name, "data": data})

    def refuse(self, status: int, message: str) -> None:
        self.answer(status, {"error": {"message": message, "type": "invalid_request_error"}})

    def answer(self, status: int, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    Handler.model = Model(sys.argv[1])
    Server(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
