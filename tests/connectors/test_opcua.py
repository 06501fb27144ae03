"""The `opcua` connector, against asyncua's server."""

import pytest

from plantrank_connectors.errors import SourceError, SourceUnavailableError, TagError
from plantrank_connectors.samples import TagInfo
from tests.support.needs import free_port
from tests.support.opcua_server import NAMESPACE, PAGE, PASSWORD, USERNAME
from tests.support.sources import connect, every, rows_of, utc

ua = pytest.importorskip("asyncua").ua

DAY = utc(2024, 5, 1), utc(2024, 5, 2)
TIMES = every(1, DAY[0], 350)


@pytest.fixture
def area(opcua_server):
    return opcua_server.new_folder()


def source(server, area, **keys):
    return connect(
        server.folder, type="opcua", url=server.url, root=area.nodeid.to_string(), retries=0, **keys
    )


def test_every_page_is_read_once_though_times_repeat_at_the_seams(opcua_server, area):
    opcua_server.add_tag(area, "flow", [(TIMES[n // 3], float(n), 0) for n in range(350)])
    assert [row[2] for row in rows_of(source(opcua_server, area).read(["flow"], *DAY))] == list(range(350))


def test_a_server_that_repeats_a_page_is_an_error(opcua_server, area):
    opcua_server.add_tag(area, "flow", [(TIMES[1], float(n), 0) for n in range(PAGE + 1)])
    with pytest.raises(SourceError, match="tag 'flow': the server repeats"):
        source(opcua_server, area).read(["flow"], *DAY)


def test_status_codes_decide_what_is_good(opcua_server, area):
    names = ["Good", "GoodLocalOverride", "Uncertain", "BadSensorFailure", "GoodNoData", "BadBoundNotFound"]
    opcua_server.add_tag(
        area, "on", [(TIMES[n], True, getattr(ua.StatusCodes, name)) for n, name in enumerate(names)]
    )
    rows = rows_of(source(opcua_server, area).read(["on"], *DAY))
    assert [row[3] for row in rows] == [True, True, False, False, False]
    assert rows[0][2] == 1.0


def test_tags_are_paths_to_variables_with_history(opcua_server, area):
    kiln = opcua_server.new_folder(area, "Kiln")
    node = opcua_server.add_tag(kiln, "TT101", [(TIMES[0], 1.0, 0)])
    unit = ua.EUInformation(DisplayName=ua.LocalizedText("°C"))
    opcua_server.call(node.add_property(opcua_server.namespace, "EngineeringUnits", unit))
    opcua_server.call(kiln.add_variable(opcua_server.namespace, "live", 0.0))
    opcua_server.call(kiln.add_reference(area, ua.ObjectIds.HasNotifier))  # a loop
    connector = source(opcua_server, area)
    assert connector.list_tags() == [TagInfo("Kiln/TT101", "°C")]
    assert len(connector.read(["Kiln/TT101"], *DAY)) == 1
    with pytest.raises(TagError, match=r"tag 'Kiln/live'.*BadHistoryOperationUnsupported"):
        connector.read(["Kiln/live"], *DAY)


def test_tags_may_be_named_by_node_id(opcua_server, area):
    node = opcua_server.add_tag(area, "x", [(TIMES[0], 1.0, 0)])
    connector = source(
        opcua_server, area, nodes={"FT101": f"nsu={NAMESPACE};i={node.nodeid.Identifier}", "y": "?"}
    )
    assert rows_of(connector.read(["FT101"], *DAY)) == [("FT101", TIMES[0], 1.0, True)]
    with pytest.raises(SourceError, match="is no node id"):
        connector.read(["y"], *DAY)


def test_an_encrypted_login(opcua_server, area, monkeypatch):
    opcua_server.add_tag(area, "flow", [])
    keys = {"username": USERNAME, "password_env": "UA_PASSWORD", "security": "Basic256Sha256"}
    keys |= {"certificate": "client.der", "private_key": "client.pem", "server_certificate": "server.der"}
    monkeypatch.setenv("UA_PASSWORD", PASSWORD)
    assert source(opcua_server, area, **keys).list_tags() == [TagInfo("flow")]
    monkeypatch.setenv("UA_PASSWORD", "wrong")
    with pytest.raises(SourceError, match="BadUserAccessDenied") as caught:
        source(opcua_server, area, **keys).list_tags()
    assert not isinstance(caught.value, SourceUnavailableError)


def test_a_login_is_not_sent_unencrypted_unasked():
    with pytest.raises(ValueError, match="a login needs security"):
        connect(type="opcua", url="opc.tcp://127.0.0.1:4840", username="a", password_env="B")


def test_a_server_that_is_down():
    with pytest.raises(SourceUnavailableError, match=r"no answer from opc\.tcp://127\.0\.0\.1"):
        connect(type="opcua", url=f"opc.tcp://127.0.0.1:{free_port()}", retries=0).list_tags()
