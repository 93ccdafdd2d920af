"""Tells a local disk from a network file system, where locks cannot be trusted."""

from pathlib import Path

import psutil

_NETWORK = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "davfs"),
    *("lustre", "gpfs", "beegfs", "ceph", "gluster", "panfs", "weka", "pvfs", "ocfs", "gfs"),
    "fuse.",  # sshfs, s3fs, gcsfuse, rclone and the like
)


def on_local_disk(path: Path) -> bool:
    """The path is absolute and free of links, and need not exist."""
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    # Of two mounts on one point, the later hides the earlier.
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is None or not nearest.fstype.startswith(_NETWORK)
