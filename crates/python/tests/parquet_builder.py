"""Writes Parquet files byte by byte, so that a test can use any physical type and annotation.

Each column chunk is one uncompressed PLAIN page. The field numbers are those of parquet.thrift.
"""

import struct
from dataclasses import dataclass, field, replace

BOOLEAN, INT32, INT64, INT96, FLOAT, DOUBLE, BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY = range(8)
REQUIRED, OPTIONAL, REPEATED = range(3)
MAGIC = b"PAR1"
PLAIN = 0
RLE = 3


class I8(int):
    """A Thrift i8. A plain int is an i32."""


class I64(int):
    """A Thrift i64."""


def encode_varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + encode_varint(number >> 7)


def encode_thrift(value):
    """Returns the compact-protocol type code and encoding of `value`. A dict from field numbers is a struct."""
    match value:
        case bool():
            return (1 if value else 2), b""
        case I8():
            return 3, bytes([value])
        case int():
            return (6 if isinstance(value, I64) else 5), encode_varint(value << 1 ^ value >> 63)
        case str():
            return 8, encode_varint(len(value.encode())) + value.encode()
        case list():
            codes, encodings = zip(*map(encode_thrift, value), strict=True)
            return 9, bytes([0xF0 | codes[0]]) + encode_varint(len(value)) + b"".join(encodings)
    members = [(number, *encode_thrift(member)) for number, member in sorted(value.items()) if member is not None]
    return 12, b"".join(bytes([code]) + encode_varint(number << 1) + body for number, code, body in members) + b"\0"


@dataclass(frozen=True)
class Node:
    """A schema element. `members` are its additional Thrift fields."""

    physical_type: int | None = None
    members: dict = field(default_factory=dict)
    children: tuple = ()
    name: str = ""
    repetition: int = OPTIONAL

    def with_name(self, name, repetition=OPTIONAL):
        return replace(self, name=name, repetition=repetition)


def build_leaf(physical_type, logical=None, converted=None, *, length=None, precision=None, scale=None):
    return Node(physical_type, {2: length, 6: converted, 7: scale, 8: precision, 10: logical})


def build_group(*children, logical=None, converted=None):
    return Node(None, {6: converted, 10: logical}, children)


def build_list(element, repetition=OPTIONAL):
    repeated_group = build_group(element.with_name("element", repetition)).with_name("list", REPEATED)
    return build_group(repeated_group, logical={3: {}}, converted=3)


def wrap_list(values):
    """Returns the value of a node from `build_list`."""
    return None if values is None else {"list": [{"element": value} for value in values]}


def list_elements(node):
    yield {1: node.physical_type, 3: node.repetition, 4: node.name, 5: len(node.children) or None, **node.members}
    for child in node.children:
        yield from list_elements(child)


def list_leaf_paths(node):
    return [(child, *descendants) for child in node.children for descendants in list_leaf_paths(child)] or [()]


def shred_value(path, value, repetition_level=0, definition_level=0, depth=0):
    """Yields the repetition level, definition level and value of each slot of the leaf at `path` in `value`."""
    if not path:
        yield repetition_level, definition_level, value
        return
    node = path[0]
    member = value[node.name]
    items = member if node.repetition == REPEATED else [] if member is None else [member]
    if not items:
        yield repetition_level, definition_level, None
    depth += node.repetition == REPEATED
    for index, item in enumerate(items):
        level = definition_level + (node.repetition != REQUIRED)
        yield from shred_value(path[1:], item, depth if index else repetition_level, level, depth)


def encode_levels(levels):
    runs = b"".join(bytes([2, level]) for level in levels)
    return struct.pack("<I", len(runs)) + runs


def encode_values(physical_type, values):
    if physical_type == BOOLEAN:
        return sum(value << index for index, value in enumerate(values)).to_bytes((len(values) + 7) // 8, "little")
    if physical_type == BYTE_ARRAY:
        return b"".join(struct.pack("<I", len(value)) + value for value in values)
    code = {INT32: "<i", INT64: "<q", FLOAT: "<f", DOUBLE: "<d"}.get(physical_type)
    return b"".join(struct.pack(code, value) if code else value for value in values)


def write_file(path, columns, rows, keys=None, chunk_members=None, created_by="tests"):
    """Writes `rows`, which are dicts of physical values, with the schema nodes `columns` and the footer `keys`.

    `chunk_members` are additional Thrift fields of each column chunk.
    """
    root = build_group(*columns).with_name("schema", None)
    content = MAGIC
    chunks = []
    for leaf_path in list_leaf_paths(root):
        repetition_levels, definition_levels, values = zip(
            *(slot for row in rows for slot in shred_value(leaf_path, row)), strict=True
        )
        repetitions = {node.repetition for node in leaf_path}
        physical_type = leaf_path[-1].physical_type
        body = encode_levels(repetition_levels) if REPEATED in repetitions else b""
        body += encode_levels(definition_levels) if repetitions != {REQUIRED} else b""
        body += encode_values(physical_type, [value for value in values if value is not None])
        page_header = {1: 0, 2: len(body), 3: len(body), 5: {1: len(values), 2: PLAIN, 3: RLE, 4: RLE}}
        page = encode_thrift(page_header)[1] + body
        names = [node.name for node in leaf_path]
        sizes = {5: I64(len(values)), 6: I64(len(page)), 7: I64(len(page)), 9: I64(len(content))}
        chunk_metadata = {1: physical_type, 2: [PLAIN, RLE], 3: names, 4: 0, **sizes}
        chunks.append({2: I64(0), 3: chunk_metadata, **(chunk_members or {})})
        content += page
    row_group = {1: chunks, 2: I64(len(content)), 3: I64(len(rows))}
    key_values = [{1: key, 2: value} for key, value in keys.items()] if keys else None
    metadata = {1: 1, 2: list(list_elements(root)), 3: I64(len(rows)), 4: [row_group], 5: key_values, 6: created_by}
    footer = encode_thrift(metadata)[1]
    path.write_bytes(content + footer + struct.pack("<I", len(footer)) + MAGIC)
    return path
