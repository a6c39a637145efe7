"""Object stores, against an S3 server on loopback."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import aiobotocore.session
import aiohttp
import numpy as np
import pytest

from emoanim import assets, storage
from emoanim.errors import InputError
from emoanim.inference import lookup
from emoanim.model import store


@pytest.fixture
def new_client():
    storage._file_system.cache_clear()
    yield
    storage._file_system.cache_clear()
    storage.configure([])


def test_one_client_serves_every_thread_and_a_range_is_one_request(bucket, new_client, monkeypatch):
    clients, ranges = [], []
    create, request = aiobotocore.session.AioSession.create_client, aiohttp.ClientSession._request

    def counted(*arguments, **options):
        clients.append(options)
        return create(*arguments, **options)

    def recorded(*arguments, **options):
        ranges.append(options["headers"].get("Range"))
        return request(*arguments, **options)

    bucket.put_object(Key="ranges/shard", Body=bytes(range(100)))
    monkeypatch.setattr(aiobotocore.session.AioSession, "create_client", counted)
    monkeypatch.setattr(aiohttp.ClientSession, "_request", recorded)
    with ThreadPoolExecutor(3) as pool:
        starts = 50, 10, 90
        parts = pool.map(lambda at: storage.read_range("s3://bucket/ranges/shard", at, 5), starts)
    assert list(parts) == [bytes(range(at, at + 5)) for at in starts]
    assert len(clients) == 1
    assert sorted(ranges) == ["bytes=10-14", "bytes=50-54", "bytes=90-94"]


def test_a_failed_upload_leaves_the_old_object(bucket):
    storage.write("s3://bucket/half", b"")
    with pytest.raises(KeyboardInterrupt), storage.writing("s3://bucket/half") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert storage.read("s3://bucket/half") == b""


def test_a_store_lists_and_matches_as_a_disk_does(bucket, tmp_path):
    bucket.put_object(Key="listed/inner/")  # A folder, as a store's console makes it.
    bucket.put_object(Key="listed.mp4")
    for top in str(tmp_path), "s3://bucket/listed":
        for name in "a.mp4", "inner/b.mp4", "inner/c.txt":
            storage.write(storage.join(top, name), b"12")
        assert storage.sizes_under(top) == {"a.mp4": 2, "inner/b.mp4": 2, "inner/c.txt": 2}
        assert storage.sizes_under(f"{top}/a.mp4") == storage.sizes_under(f"{top}/none") == {}
        assert storage.names_in(top) == ["a.mp4"]
        assert list(storage.matching(f"{top}/*.mp4")) == [f"{top}/a.mp4"]
        assert storage.matching(f"{top}/**/*.mp4").keys() == {f"{top}/a.mp4", f"{top}/inner/b.mp4"}
        with pytest.raises(FileNotFoundError):
            storage.read(f"{top}/none")
    assert storage.matching(f"{top}/**.mp4") == storage.matching(f"{top}/**/*.mp4")
    assert "listed/inner/b.mp4" in storage.sizes_under("s3://bucket")
    assert not any(map(storage.exists, ["s3://bucket", top, f"{top}/none"]))


def test_a_name_with_brackets_is_no_pattern_when_it_is_moved_or_deleted(bucket):
    for name in "run[1]/a", "run1/a", "run1/b":
        storage.write(f"s3://bucket/named/{name}", b"1")
    storage.move("s3://bucket/named/run[1]/a", "s3://bucket/named/run[1]/b")
    assert storage.sizes_under("s3://bucket/named").keys() == {"run[1]/b", "run1/a", "run1/b"}
    storage.delete_folder("s3://bucket/named/run[1]")
    assert storage.sizes_under("s3://bucket/named").keys() == {"run1/a", "run1/b"}
    for _ in range(2):
        storage.delete_folder("s3://bucket/named")
    assert storage.sizes_under("s3://bucket/named") == {}


def test_a_model_is_written_to_a_store_and_read_back(bucket):
    model = store.StoredModel(store.read_info(str(assets.MODEL)), {"a": np.ones(2)}, {})
    store.write_model("s3://bucket/model", model)
    read = lookup.read_model("s3://bucket/model")
    assert read.info.config == model.info.config and read.parameters["a"].tolist() == [1, 1]


def test_beams_flag_names_the_endpoint(s3, new_client):
    storage.configure([f"--s3_endpoint_url={s3}"])
    storage.write("s3://bucket/flagged", b"1")
    assert storage.read("s3://bucket/flagged") == b"1"


def test_an_unknown_kind_of_url_is_refused():
    with pytest.raises(InputError, match="memory:// is not supported"):
        storage.read("memory://a.mp4")


def test_gcs_has_one_client_as_the_named_account_and_sizes_tell_checksums_apart(
    new_client, monkeypatch
):
    connect = mock.Mock()
    connect.return_value.info.side_effect = [{"crc32c": "AAAAAA==", "size": n} for n in (1, 2)]
    monkeypatch.setattr("gcsfs.GCSFileSystem", connect)
    monkeypatch.setattr(
        "google.auth.default", lambda _: (mock.Mock(universe_domain="googleapis.com"), None)
    )
    storage.configure(["--impersonate_service_account=me@example.com"])
    assert storage.fingerprint("gs://b/a.mp4") != storage.fingerprint("gs://b/b.mp4")
    ((_, options),) = connect.call_args_list
    assert options["token"].service_account_email == "me@example.com"
