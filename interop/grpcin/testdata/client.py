"""Calls the library at argv[2], with the module that protoc wrote to argv[1]."""

import sys
import types

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto

sys.path.insert(0, sys.argv[1])
from library import rpc_pb2 as pb  # protoc reads the dot in library.rpc.proto as a folder


def stub_of(service, channel):
    """Does what grpcio's code generator does, from the same descriptor."""
    stub = types.SimpleNamespace()
    (found,) = [s for s in FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb).service if s.name == service]
    for m in found.method:
        shape = "_".join("stream" if s else "unary" for s in (m.client_streaming, m.server_streaming))
        request, response = (getattr(pb, name.split(".")[-1]) for name in (m.input_type, m.output_type))
        path = f"/{pb.DESCRIPTOR.package}.{service}/{m.name}"
        setattr(stub, m.name, getattr(channel, shape)(path, request.SerializeToString, response.FromString))
    return stub


def expect(got, want):
    if got != want:
        sys.exit(f"got {got!r:.300}, want {want!r:.300}")


def failure(title):
    try:
        library.Find(pb.LibraryFindRequest(title=title))
    except grpc.RpcError as e:
        return e.code(), e.details()
    sys.exit(f"{title} was found")


with grpc.insecure_channel(sys.argv[2]) as channel:
    library = stub_of("Library", channel)

    found, call = library.Find.with_call(pb.LibraryFindRequest(title="Emma"), metadata=[("card-bin", b"\0\xff")], timeout=60)
    book = found.result
    expect((book.pages, list(book.tags), dict(book.copies), book.added.seconds), (474, ["novel"], {"east": 2}, 10**9))
    expect(dict(call.trailing_metadata())["card-bin"], b"\0\xff")

    expect(failure("Émile"), (grpc.StatusCode.NOT_FOUND, "we have no Émile"))
    expect(failure("é" * 50_000)[0], grpc.StatusCode.NOT_FOUND)
    expect(failure("x" * (5 << 20))[0], grpc.StatusCode.RESOURCE_EXHAUSTED)

    expect([b.title for b in library.Browse(pb.LibraryBrowseRequest(count=2))], ["Volume1", "Volume2"])

    donor = [("rpcgen-request-bin", pb.LibraryDonateRequest(donor="Zoë").SerializeToString())]
    expect(library.Donate(iter([pb.Book(title="A"), pb.Book(title="B")]), metadata=donor).thanks, "Zoë+A+B")

    titles = ["a", "b" * 100_000]
    shouted = library.Shout((pb.StringValue(value=t) for t in titles), compression=grpc.Compression.Gzip)
    expect([s.value for s in shouted], [t.upper() for t in titles])

    library.Suggest(pb.LibrarySuggestRequest(title="Kim"))

print("all is well")
