"""The stand-in model that filled the cache. It repeats the prompt, and as a judge passes all."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["model"] == "judge":
            text = '{"reason": "It is clear.", "verdict": "pass"}'
        else:
            text = f"Seed {request['seed']}: {request['messages'][-1]['content']}"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        body = json.dumps({"model": request["model"], "choices": [choice], "usage": usage})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


with HTTPServer(("127.0.0.1", 28401), Handler) as server:
    Path("listening").touch()
    server.serve_forever()
