"""The VideoFileHandler."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from lucille import ConfigError, Document, FieldName, FileHandler, seekable
from lucille.java import StringFormat
from lucille_video.frames import read_frames


class VideoFileHandler(FileHandler):
    """Makes a document of each sampled frame of a video, with the frame as a PNG image.

    The frame numbered 30 in `clip.mp4` has the id `clip-f30`. Sound is ignored. A damaged video fails, and the frames
    before the damage stay.

    Example:
        mp4 {
          class: VideoFileHandler
          frameStride: 30
        }
    """

    doc_id_format: StringFormat | None = None
    """A format such as `video-%s` for the file's name in ids, which has no extension."""
    ids_by_path: bool = False
    """Puts the file's whole path in the ids. Otherwise a second video of one name fails."""
    frame_stride: int = 1
    """Takes the frames whose number is a multiple of this."""
    source_field: FieldName = "source"
    """The field for the file's path or URI."""
    file_name_field: FieldName = "file_name"
    """The field for its name."""
    frame_index_field: FieldName = "frame_index"
    """The field for the frame's number, from 0."""
    frame_time_ms_field: FieldName = "frame_time_ms"
    """The field for its time in milliseconds."""
    frame_timecode_field: FieldName = "frame_timecode"
    """The field for its time as `HH:MM:SS.mmm`."""
    image_width_field: FieldName = "image_width"
    """The field for its width in pixels."""
    image_height_field: FieldName = "image_height"
    """The field for its height in pixels."""
    frame_image_field: FieldName = "frame_image"
    """The field for the PNG image."""

    def __post_init__(self) -> None:
        if self.doc_id_format and self.doc_id_format.argument_count > 1:
            raise ConfigError("cannot take more than one value, the file's name", at="docIdFormat")

    def id_stem(self, source: str) -> str:
        name = _file_name(source)
        stem = source if self.ids_by_path else name.rpartition(".")[0] or name
        return self.doc_id_prefix + (self.doc_id_format.format([stem]) if self.doc_id_format else stem)

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document]:
        name, video_id = _file_name(source), self.id_stem(source)
        with seekable(stream) as file:
            for frame in read_frames(file, source, max(self.frame_stride, 1)):
                fields = {
                    self.source_field: source,
                    self.file_name_field: name,
                    self.frame_index_field: frame.number,
                    self.frame_time_ms_field: frame.time_ms,
                    self.frame_timecode_field: _timecode(frame.time_ms),
                    self.image_width_field: frame.width,
                    self.image_height_field: frame.height,
                    self.frame_image_field: frame.png,
                }
                yield Document(f"{video_id}-f{frame.number}", fields)


def _file_name(source: str) -> str:
    return re.split(r"[/\\]", source)[-1]


def _timecode(milliseconds: int) -> str:
    seconds, fraction = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:03}"
