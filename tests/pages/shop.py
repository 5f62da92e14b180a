"""A shop's own site, on another origin than the bot's, with styles that would wreck anything they could reach."""

import html
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

PAGE = """<!doctype html><html lang="en"><title>Shop</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  html {{ font-size: 40px }}
  * {{ color: darkgreen !important; font-family: serif !important; letter-spacing: 3px !important }}
  button, textarea, .panel {{ display: none !important }}
</style>
<script src="{bot}/widget.js" data-token="{token}" async></script>
<main><h1>The shop</h1></main></html>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = {name: html.escape(value) for name, value in parse_qsl(urlsplit(self.path).query)}
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(PAGE.format_map({"bot": "", "token": ""} | query).encode())

    def log_message(self, *_):
        pass


class Shop:
    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self._server.server_port}"  # Another site than 127.0.0.1, not just another port.
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def page(self, bot, path="", token=""):
        return f"{self.url}/{path}?{urlencode({'bot': bot, 'token': token})}"
