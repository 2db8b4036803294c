"""Pictures that are drawn here, and a site on the loopback address that serves them."""

import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from random import Random

from PIL import Image, ImageDraw

SHAPES = ("disc", "stripes", "triangle")


def drawn(shape, seed=0):
    """Its colours, place and size say nothing of which shape it is."""
    random = Random(f"{shape}{seed}")
    paper, ink = (tuple(random.randrange(low, low + 90) for _ in "rgb") for low in (165, 0))
    image = Image.new("RGB", (96, 72), paper)
    pen, x, y, reach = (
        ImageDraw.Draw(image),
        *(random.randint(*each) for each in ((35, 60), (30, 42), (18, 28))),
    )
    if shape == "disc":
        pen.circle((x, y), reach, ink)
    elif shape == "triangle":
        pen.regular_polygon((x, y, reach), 3, random.randrange(120), ink)
    else:
        for left in range(x % 7, 96, reach // 2):
            pen.rectangle((left, 0, left + 3, 72), ink)
    return image


def saved(image, kind="PNG", **options):
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def data_url(content):
    return f"data:image/png;base64,{b64encode(content).decode()}"


def fill(folder, count, shapes=SHAPES, first=0):
    """A folder for each shape. Return each file's shape by its relative path."""
    files = {f"{shape}/{seed}.png": (shape, seed) for shape in shapes for seed in range(first, first + count)}
    for name, which in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        drawn(*which).save(folder / name)
    return {name: shape for name, (shape, _) in files.items()}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, headers, body = self.server.replies.get(self.path, self.server.otherwise)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def site():
    """Its `replies` are a status, headers and a body by path, and `asked` lists the paths of its requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.asked, server.otherwise = {}, [], (404, {}, b"")
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
