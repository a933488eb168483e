"""What a collection's folder holds, by the reader and by its bytes."""

import re

import hometown


def posts_in(source):
    """The address and text of each post that the reader keeps."""
    return sorted(hometown.read_posts(source).select("post_id", "text").rows())


def on_disk(folder, mark="text"):
    """Every marked word of the simulated texts, or bios, in any file, as often as it is there."""
    data = b"".join(file.read_bytes() for file in folder.iterdir())
    return sorted(re.findall(rf"{mark}\d+x", data.decode()))


def marks(posts):
    return sorted(text.split()[-1] for _, text in posts)


def assert_holds(folder, posts):
    """The reader finds these posts, and the disk holds each once and no other."""
    assert posts_in(folder) == posts
    assert on_disk(folder) == marks(posts)
