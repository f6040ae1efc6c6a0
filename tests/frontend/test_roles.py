"""A stack with an operator and a viewer, through the loss of Redis and of the front end."""

import itertools
import threading
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import pytest

from helivox.audio.decoding import read_audio
from helivox.errors import Forbidden, Unauthorised
from helivox.live.channel import Channel
from helivox.live.entries import Kind, Query
from helivox.live_client import LiveClient
from helivox.v1 import live_pb2, training_pb2
from tests.programs import sending, wait_until
from tests.support import (
    DIVE,
    RATE,
    Up,
    cer,
    free_port,
    helivox,
    rtp,
    said,
    sample,
    save,
    sdp,
)


def test_roles_a_dead_redis_and_a_killed_front_end(tmp_path, redis_server):
    port, audio = free_port(), np.pad(sample("dive-200m"), (0, RATE))
    (tmp_path / "bell.sdp").write_text(sdp(port))
    (tmp_path / "channels.toml").write_text('[[channel]]\nname = "Bell"\nsource = "bell.sdp"\n')
    keys = "supervisor:operator:k1, client's rep:viewer:k2"
    with (
        Up(tmp_path, keys=keys, redis_url=redis_server.url) as up,
        LiveClient(up.address, "k1", user="anna") as operator,
        LiveClient(up.address, "k2") as viewer,
    ):
        refused = set()
        for address, messages in (up.address, live_pb2), (up.trainer, training_pb2):
            (service,) = messages.DESCRIPTOR.services_by_name.values()
            with grpc.insecure_channel(address) as line:
                for method in service.methods:
                    call = line.unary_stream(f"/{service.full_name}/{method.name}")
                    answer = call(b"", 0.5, viewer.metadata)
                    with suppress(grpc.RpcError):
                        list(answer)
                    if answer.code() == grpc.StatusCode.PERMISSION_DENIED:
                        refused.add(method.name)
                    reads = (
                        "List",
                        "Search",
                        "Export",
                        "Get",
                        "Subscribe",
                        "Stream",
                        "Watch",
                        "Down",
                    )
                    assert (method.name in refused) != method.name.startswith(reads)
        with pytest.raises(Forbidden):
            viewer.update_channel("Bell", recording=False)
        with pytest.raises(Unauthorised), LiveClient(up.address) as stranger:
            stranger.channels()
        operator.add_channel(Channel("Spare", "rtsp://a:s3cret@127.0.0.1:1/x", language="en"))
        assert "s3cret" not in f"{viewer.channels()} {list(viewer.search(Query()))}"

        followed = []
        follower = itertools.takewhile(lambda e: e.text != "removed", viewer.follow(after=0))
        (thread := threading.Thread(target=followed.extend, args=[follower], daemon=True)).start()
        redis_server.child.stop()
        with sending(save(tmp_path / "dive.wav", audio), *rtp(port)) as sender:
            wait_until(lambda: viewer.channels()[0].receiving)
            voice = np.concatenate([part[0] for part in itertools.islice(viewer.voice("Bell"), 99)])
            sender.wait()
        assert voice.std() > 0.01
        wait_until(lambda: not viewer.channels()[0].receiving)
        assert said(viewer) == []

        front_end = up.find("serve frontend")
        assert "libtorch" not in Path(f"/proc/{front_end.pid}/maps").read_text()
        front_end.kill()
        redis_server.restart()
        wait_until(lambda: any("front" in entry.text for entry in followed))
        wait_until(lambda: not viewer.channels()[0].behind_s)
        assert [status.channel.name for status in viewer.channels()] == ["Bell", "Spare"]
        captions = said(viewer)
        assert cer(DIVE, " ".join(caption.text for caption in captions)) < 8
        assert all(caption.late for caption in captions)

        operator.remove_channel("Spare")
        thread.join()
        stored = sorted(viewer.search(Query()), key=lambda entry: entry.id)
        assert followed == stored[: len(followed)]
        assert (stored[len(followed)].text, stored[len(followed)].who) == (
            "removed",
            "supervisor (anna)",
        )
        assert {Kind.ALARM, Kind.GAP} <= {entry.kind for entry in followed}
        assert "leave out --local" in helivox("log", "search", "--local", data_dir=tmp_path).stderr

    assert "hot water" in helivox("log", "search", "water", "--local", data_dir=tmp_path).stdout
    (file,) = tmp_path.glob("vessel/archive/Bell*/*")
    np.testing.assert_allclose(read_audio(file)[0][0][: 10 * RATE], audio[: 10 * RATE], atol=1e-4)
    assert all("s3cret" not in log.read_text() for log in tmp_path.glob("logs/*"))
