"""From tag names to nodes. A tag's name is its path of browse names below `root`: "Kiln/TT101"."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from asyncua import Client, Node, ua

from plantrank_connectors.errors import SourceError
from plantrank_connectors.opcua.settings import OpcUaSettings
from plantrank_connectors.opcua.status import failure
from plantrank_connectors.remote import MAX_TAGS, check_count
from plantrank_connectors.samples import TagInfo

_NODES_PER_REQUEST = 100  # servers limit it, some to little more
_HISTORY_READ = 1 << ua.AccessLevel.HistoryRead
_SERVER_DIAGNOSTICS = ua.NodeId(ua.Int32(ua.ObjectIds.Server))


async def list_tags(client: Client, settings: OpcUaSettings) -> list[TagInfo]:
    if settings.nodes:
        return [TagInfo(name) for name in settings.nodes]
    variables = await _browse(client, settings, None)
    levels = await _read(client, variables, ua.AttributeIds.AccessLevel)
    recording = await _read(client, variables, ua.AttributeIds.Historizing)
    tags = sorted(name for name in variables if (levels[name] or 0) & _HISTORY_READ or recording[name])

    async def properties(path: str) -> dict[str, Any]:
        nodes = {tag: variables[f"{tag}/{path}"] for tag in tags if f"{tag}/{path}" in variables}
        return await _read(client, nodes, ua.AttributeIds.Value)

    units, stepped = await properties("EngineeringUnits"), await properties("HA Configuration/Stepped")
    return [_tag_info(tag, units.get(tag), stepped.get(tag)) for tag in tags]


def _tag_info(tag: str, unit: object, is_stepped: object) -> TagInfo:
    shown = unit.DisplayName.Text if isinstance(unit, ua.EUInformation) else None
    return TagInfo(tag, shown or None, None if is_stepped is None else "step" if is_stepped else "linear")


async def find_nodes(client: Client, settings: OpcUaSettings, tags: Sequence[str]) -> dict[str, Node]:
    """The node of each tag that exists."""
    if settings.nodes:
        return {tag: await _node(client, settings.nodes[tag]) for tag in tags if tag in settings.nodes}
    on_the_way = {"/".join(tag.split("/")[:depth]) for tag in tags for depth in range(1, tag.count("/") + 1)}
    variables = await _browse(client, settings, on_the_way)
    return {tag: variables[tag] for tag in tags if tag in variables}


async def _node(client: Client, given: str) -> Node:
    """A namespace may be given by its URI, since its number can change when the server restarts."""
    try:
        if given.startswith("nsu="):
            namespace, _, identifier = given.removeprefix("nsu=").partition(";")
            return client.get_node(f"ns={await client.get_namespace_index(namespace)};{identifier}")
        return client.get_node(given)
    except (ua.UaStringParsingError, ValueError):
        raise SourceError(
            f'{given!r} is no node id on this server; write it as "ns=2;s=Kiln.TT101"'
        ) from None


async def _browse(client: Client, settings: OpcUaSettings, only: set[str] | None) -> dict[str, Node]:
    """Variables by path, looking below the paths in `only`, or everywhere."""
    root = await _node(client, settings.root)
    level, seen, variables = [("", root)], {root.nodeid, _SERVER_DIAGNOSTICS}, {}
    while level:
        parents, level = level, []
        for (prefix, _), children in zip(parents, await _children(client, parents), strict=True):
            for name, child in _named(children):
                path, node = prefix + name, client.get_node(child.NodeId)
                if child.NodeClass == ua.NodeClass.Variable and (only is not None or node.nodeid not in seen):
                    variables[path] = node
                if node.nodeid not in seen and (only is None or path in only):
                    seen.add(node.nodeid)  # references can form loops
                    level.append((f"{path}/", node))
        check_count(len(seen), MAX_TAGS, "nodes under root")
    return variables


def _named(children: list[ua.ReferenceDescription]) -> list[tuple[str, ua.ReferenceDescription]]:
    """Siblings that share a browse name are told apart by their node ids."""
    distinct = {child.NodeId.to_string(): child for child in children}
    counts = Counter(child.BrowseName.Name for child in distinct.values())
    return [
        (name if counts[name := child.BrowseName.Name] == 1 else f"{name} ({node_id})", child)
        for node_id, child in distinct.items()
    ]


async def _children(client: Client, parents: list[tuple[str, Node]]) -> list[list[ua.ReferenceDescription]]:
    children = []
    for at in range(0, len(parents), _NODES_PER_REQUEST):
        nodes = [node for _, node in parents[at : at + _NODES_PER_REQUEST]]
        request = ua.BrowseParameters(NodesToBrowse=[_below(node) for node in nodes])
        for node, result in zip(nodes, await client.uaclient.browse(request), strict=True):
            children.append(await _all_pages(client, node, result))
    return children


def _below(node: Node) -> ua.BrowseDescription:
    return ua.BrowseDescription(
        NodeId=node.nodeid,
        BrowseDirection=ua.BrowseDirection.Forward,
        ReferenceTypeId=ua.NodeId(ua.Int32(ua.ObjectIds.HierarchicalReferences)),
        IncludeSubtypes=True,
        NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
        ResultMask=ua.BrowseResultMask.All,
    )


async def _all_pages(client: Client, node: Node, result: ua.BrowseResult) -> list[ua.ReferenceDescription]:
    references = []
    while result.StatusCode.is_good():
        references += result.References or []
        if not result.ContinuationPoint:
            return references
        request = ua.BrowseNextParameters(False, [result.ContinuationPoint])
        (result,) = await client.uaclient.browse_next(request)
    raise failure(result.StatusCode, f"cannot browse the node {node.nodeid.to_string()}")


async def _read(client: Client, nodes: dict[str, Node], attribute: ua.AttributeIds) -> dict[str, Any]:
    listed, values = list(nodes.values()), []
    for at in range(0, len(listed), _NODES_PER_REQUEST):
        values += await client.read_attributes(listed[at : at + _NODES_PER_REQUEST], attribute)
    return {
        name: value.Value.Value if value.Value else None for name, value in zip(nodes, values, strict=True)
    }
