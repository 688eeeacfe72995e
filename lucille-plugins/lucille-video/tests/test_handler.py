import io
import random
import wave

import av
import pytest
from PIL import Image

from lucille import ConfigError, LucilleError
from lucille_testing import attach_context, run_connector
from lucille_video.handler import VideoFileHandler


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def video(container_format="mp4", codec="mpeg4", frames=12, rate=10, **options):
    """Frame n is red at the level 20 n, with noise in one corner so that it takes some room."""
    with av.open(file := io.BytesIO(), "w", container_format, options) as container:
        track = container.add_stream(codec, rate, width=64, height=48)
        for number in range(frames):
            picture = Image.new("RGB", (64, 48), (20 * number, 0, 0))
            picture.paste(Image.frombytes("L", (32, 32), random.Random(number).randbytes(1024)))
            container.mux(track.encode(av.VideoFrame.from_image(picture)))
        container.mux(track.encode())
    return file.getvalue()


def read(content, source="clip.mp4", **settings):
    return VideoFileHandler(**settings).read(Pipe(content), source)


def test_a_video_gives_its_frames(tmp_path):
    (path := tmp_path / "clip.v2.mp4").write_bytes(video())
    handlers = {"mp4": {"class": "com.kmwllc.lucille.video.VideoFileHandler", "frameStride": 5}}
    history = run_connector({"class": "FileConnector", "paths": [str(path)], "fileHandlers": handlers})
    assert [doc.id for doc in history.published] == ["clip.v2-f0", "clip.v2-f5", "clip.v2-f10"]
    pictures = [Image.open(io.BytesIO(doc.pop("frame_image")), formats=["PNG"]) for doc in history.published]
    assert [picture.getpixel((56, 40))[0] for picture in pictures] == pytest.approx([0, 100, 200], abs=8)
    assert list(history.published[2].items())[1:8] == [
        ("source", path.as_uri()),
        ("file_name", "clip.v2.mp4"),
        ("frame_index", 10),
        ("frame_time_ms", 1000),
        ("frame_timecode", "00:00:01.000"),
        ("image_width", 64),
        ("image_height", 48),
    ]


@pytest.mark.parametrize(("container_format", "codec"), [("webm", "libvpx"), ("avi", "mpeg4"), ("mp4", "libx264")])
def test_every_frame_comes_in_order_when_the_stride_is_below_one(container_format, codec):
    frames = read(video(container_format, codec), frame_stride=0)
    assert [doc["frame_time_ms"] for doc in frames] == list(range(0, 1200, 100))


def test_a_live_recording_is_not_taken_for_a_truncated_one():
    assert len(list(read(video("webm", "libvpx", live="1")))) == 12


def test_times_are_cut_to_milliseconds():
    assert [doc["frame_timecode"] for doc in read(video(frames=3, rate=3))][2] == "00:00:00.666"


def test_ids_and_field_names_follow_the_settings():
    fields = ["source", "file_name", "frame_index", "frame_time_ms", "frame_timecode"]
    fields += ["image_width", "image_height", "frame_image"]
    renamed = {f"{field}_field": field.upper() for field in fields}
    (doc,) = read(video(frames=1), "file:///a.zip!clip.mp4", doc_id_prefix="p-", doc_id_format="<%S>", **renamed)
    assert doc.id == "p-<A.ZIP!CLIP>-f0"
    assert list(doc) == ["id", *renamed.values()]


def test_a_format_for_two_values_is_refused():
    with pytest.raises(ConfigError, match="docIdFormat"):
        VideoFileHandler(doc_id_format="%s-%s")


@pytest.mark.parametrize(
    ("container_format", "options"), [("mp4", {"movflags": "frag_keyframe+empty_moov"}), ("avi", {}), ("matroska", {})]
)
def test_a_truncated_video_fails_after_its_good_frames(container_format, options):
    whole = video(container_format, **options)
    frames = read(whole[: len(whole) * 3 // 4])
    assert next(frames).id == "clip-f0"
    with pytest.raises(LucilleError, match="truncated"):
        list(frames)


@pytest.mark.parametrize("content", [b"", b"no video"])
def test_what_is_no_video_fails(content):
    with pytest.raises(LucilleError, match="cannot be read as a video"):
        list(read(content))


def test_sound_alone_fails():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(800))
    with pytest.raises(LucilleError, match="no video track"):
        list(read(file.getvalue()))


def test_a_playlist_cannot_pull_in_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(video())
    with pytest.raises(LucilleError, match="cannot be read as a video"):
        list(read(b"ffconcat version 1.0\nfile other.mp4\n"))


def test_videos_of_one_name_do_not_share_ids():
    handler = attach_context(VideoFileHandler())
    handler.claim_ids("a/clip.mp4")
    with pytest.raises(LucilleError, match=r"a/clip\.mp4.*idsByPath"):
        handler.claim_ids("a/clip.mov")
    assert VideoFileHandler(ids_by_path=True).id_stem("a/clip.mov") == "a/clip.mov"
