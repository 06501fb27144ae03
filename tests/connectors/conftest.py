from tests.support.opcua_server import opcua_server

__all__ = ["opcua_server"]
