"""As much of an apiserver as an agent uses, for what a real one will not do on request."""

import json
import queue
import urllib.parse

from . import agents, servers

TOKEN = "the-service-account's-token"


class Collection:
    def __init__(self):
        self.objects = {}
        self.history = []  # each event's resourceVersion is its place in it, from 1
        self.watchers = []
        self.oldest = 0  # a watch from before this version has expired
        self.page_size = None

    def _tell(self, kind, item):
        item = {**item, "metadata": {**item["metadata"],
                                     "resourceVersion": str(len(self.history) + 1)}}
        self.history.append({"type": kind, "object": item})
        for watcher in self.watchers:
            watcher.put(True)

    def put(self, item):
        kind = "MODIFIED" if item["metadata"]["name"] in self.objects else "ADDED"
        self.objects[item["metadata"]["name"]] = item
        self._tell(kind, item)

    def delete(self, name):
        self._tell("DELETED", self.objects.pop(name))

    def end_watches(self):
        while self.watchers:
            self.watchers.pop().put(False)

    def page(self, start):
        items = list(self.objects.values())
        end = start + (self.page_size or len(items))
        metadata = {"resourceVersion": str(len(self.history)),
                    "continue": f"{end}/&=" if end < len(items) else ""}
        return json.dumps({"kind": "List", "metadata": metadata, "items": items[start:end]})

    def watch(self, connection, version):
        connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        if version < self.oldest:
            expired = {"type": "ERROR", "object": {"kind": "Status", "metadata": {}, "code": 410}}
            connection.sendall(json.dumps(expired).encode())
            return
        news = queue.SimpleQueue()
        news.put(True)
        self.watchers.append(news)
        while news.get():
            for event in self.history[version:]:
                connection.sendall(json.dumps(event).encode() + b"\n")
                version += 1
        connection.unwrap()


class MockApi:
    """`override` may be set to a whole response, which every request for the roster then gets."""

    def __init__(self, lab, host, address, port=6443):
        self.agents, self.cordons, self.apiservers = Collection(), Collection(), Collection()
        self.nodes = {}
        self.token = TOKEN
        self.override = None
        self.requests = []
        self.host, self.port = host, port
        self.handler = servers.tls(lab.ca.issue("api", ["kubernetes.default.svc"]), self._handle)
        self.apiservers.put(agents.endpoint_slice("kubernetes", [{"addresses": [address]}], port))
        host.cleanups.append(self.end_watches)
        self.start()

    def start(self):
        self.server = servers.Server(self.host, self.port, self.handler)

    def end_watches(self):
        for collection in self.agents, self.cordons, self.apiservers:
            collection.end_watches()

    def stop(self):
        self.server.stop()
        self.end_watches()

    def enlist(self, *entries):
        self.agents.put(agents.endpoint_slice("agents", list(entries)))

    def lists(self):
        """The requests that began a list of the agents."""
        return [url for url in self.requests if "namespaces/whyconn" in url
                and "watch=" not in url and "continue=" not in url]

    def _handle(self, connection):
        if not (request := servers.read_request(connection)):
            return
        target = request.split()[1]
        url = urllib.parse.urlsplit(target)
        query = dict(urllib.parse.parse_qsl(url.query))
        if url.path == "/readyz":
            return connection.sendall(servers.response())
        self.requests.append(target)
        collection = (self.cordons if url.path == "/api/v1/nodes" else
                      self.apiservers if "/default/" in url.path else self.agents)
        if self.override or f"Authorization: Bearer {self.token}\r\n" not in request:
            connection.sendall(self.override or servers.response(401, "{}"))
        elif url.path.startswith("/api/v1/nodes/"):
            node = self.nodes.get(url.path.rpartition("/")[2], {})
            connection.sendall(servers.response(200, json.dumps(node)))
        elif "watch" in query:
            collection.watch(connection, int(query["resourceVersion"]))
        else:
            start = int(query.get("continue", "0/&=").removesuffix("/&="))
            connection.sendall(servers.response(200, collection.page(start)))
