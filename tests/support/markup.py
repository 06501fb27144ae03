"""What a reader sees of an HTML page, and which elements it has."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements = []
        self._pieces = []
        self.feed(html)
        self.text = " ".join(" ".join(self._pieces).split())
        self.tags = {tag for tag, _ in self.elements}

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("title", "style"):
            self._pieces.append(data)

    def attributes(self, name):
        return [attrs[name] for _, attrs in self.elements if name in attrs]
