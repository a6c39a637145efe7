"""Pictures for the tests, and a way to write them as a video."""

import av
import numpy as np

QUARTERS = np.kron(
    [[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 230, 230]]], np.ones((24, 32, 1))
).astype(np.uint8)


def write_video(path, pictures, fps=10, rotation=(0, False), pixel_aspect=None):
    """`rotation` is degrees anticlockwise, and whether the picture is then mirrored."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "5"})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.set_display_rotation(rotation[0], hflip=rotation[1])
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.copy(), "rgb24")))
        container.mux(stream.encode())
    return path


def first_picture(file):
    with av.open(file) as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb24").astype(int)
