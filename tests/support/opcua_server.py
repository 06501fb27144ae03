"""asyncua's server on loopback, with history that the tests fill in."""

import asyncio
import itertools
import threading
from contextlib import contextmanager

import pytest

from tests.support.needs import free_port

NAMESPACE = "urn:plantrank:tests"
PAGE = 100
USERNAME, PASSWORD = "reader", "s3cret-Pa55"


class OpcUaServer:
    """Open to anyone without encryption, and to one user with or without it."""

    def __init__(self, folder):
        self.url = f"opc.tcp://127.0.0.1:{free_port()}"
        self.folder = folder
        self.loop = asyncio.new_event_loop()
        self._numbers = itertools.count()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    async def start(self):
        from asyncua import Server, ua
        from asyncua.crypto.cert_gen import setup_self_signed_certificate
        from asyncua.crypto.permission_rules import User, UserRole
        from cryptography.x509.oid import ExtendedKeyUsageOID

        class Users:
            def get_user(self, server, username=None, password=None, certificate=None):
                return (
                    User(role=UserRole.User)
                    if (username, password) in [(None, None), (USERNAME, PASSWORD)]
                    else None
                )

        uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
        for name in ("server", "client"):
            files = self.folder / f"{name}.pem", self.folder / f"{name}.der"
            await setup_self_signed_certificate(*files, f"urn:plantrank:{name}", "localhost", uses, {})
        self.server = Server(user_manager=Users())
        await self.server.init()
        await self.server.set_application_uri("urn:plantrank:server")
        self.server.set_endpoint(self.url)
        policies = ua.SecurityPolicyType
        self.server.set_security_policy([policies.NoSecurity, policies.Basic256Sha256_SignAndEncrypt])
        await self.server.load_certificate(self.folder / "server.der")
        await self.server.load_private_key(self.folder / "server.pem")
        self.namespace = await self.server.register_namespace(NAMESPACE)
        self.storage = self.server.iserver.history_manager.storage
        self.storage.max_history_data_response_size = PAGE
        await self.server.start()

    def new_folder(self, parent=None, name=None):
        parent = parent or self.server.nodes.objects
        return self.call(parent.add_folder(self.namespace, name or f"Area{next(self._numbers)}"))

    def add_tag(self, folder, name, events):
        """`events` are (time, value, status code), oldest first."""
        return self.call(self._add_tag(folder, name, events))

    async def _add_tag(self, folder, name, events):
        from asyncua import ua

        node = await folder.add_variable(
            ua.NodeId(0, self.namespace), ua.QualifiedName(name, self.namespace), 0.0
        )
        await node.set_attr_bit(ua.AttributeIds.AccessLevel, ua.AccessLevel.HistoryRead)
        await self.storage.new_historized_node(node.nodeid, None)
        for time, value, status in events:
            stored = ua.DataValue(ua.Variant(value), ua.StatusCode(status), SourceTimestamp=time)
            await self.storage.save_node_value(node.nodeid, stored)
        return node

    @contextmanager
    def running(self):
        thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        thread.start()
        self.call(self.start())
        try:
            yield self
        finally:
            self.call(self.server.stop())
            self.loop.call_soon_threadsafe(self.loop.stop)
            thread.join()
            self.loop.close()


@pytest.fixture(scope="session")
def opcua_server(tmp_path_factory):
    pytest.importorskip("asyncua")
    with OpcUaServer(tmp_path_factory.mktemp("opcua")).running() as server:
        yield server
