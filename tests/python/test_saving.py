"""Saving as another user, and on mounts that refuse things."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

import nearhop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stands in for mounts as only Linux can")
root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as another user")

SAVE = "import sys, nearhop; index = nearhop.Index(2); index.add([1, 2]); index.save(sys.argv[1])"

# Makes the call that FAILING names fail with ERRNO, as a mount might. For fsync, only on files or only on folders.
MOUNT = """
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails(const char *call) {
    if (strcmp(getenv("FAILING"), call)) return 0;
    errno = atoi(getenv("ERRNO"));
    return 1;
}

int flock(int file, int how) { return fails("flock") ? -1 : syscall(SYS_flock, file, how); }
int fchmod(int file, mode_t mode) { return fails("fchmod") ? -1 : syscall(SYS_fchmod, file, mode); }

int fsync(int file) {
    struct stat about;
    fstat(file, &about);
    return fails(S_ISDIR(about.st_mode) ? "folder" : "file") ? -1 : syscall(SYS_fsync, file);
}
"""


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    library = tmp_path_factory.mktemp("mount") / "mount.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library], input=MOUNT, text=True, check=True)

    def run(call, number, *arguments):
        environment = {**os.environ, "LD_PRELOAD": str(library), "FAILING": call, "ERRNO": str(number)}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "index"
    nearhop.Index(2).save(path)
    path.chmod(0o640)
    return path


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


@pytest.mark.parametrize(
    ("call", "number"),
    [("folder", errno.EINVAL), ("file", errno.ENOTSUP), ("fchmod", errno.EPERM), ("flock", errno.ENOLCK)],
)
def test_a_mount_may_refuse_a_call(call, number, failing, old, tmp_path):
    source = tmp_path / "rows.csv"
    source.write_text("x,y\n0.5,1.5\n2.5,3.5\n")
    for command in (
        ["-c", SAVE, old],
        ["add", old, source],
        ["build", source, "--shards", "2", "-o", tmp_path / "two"],
    ):
        run = failing(call, number, *(command if command[0] == "-c" else ["-m", "nearhop", *command]))
        assert run.returncode == 0, run.stderr
    assert (len(nearhop.Index.load(old)), len(nearhop.ShardedIndex(tmp_path / "two"))) == (3, 2)
    assert access(old)[2] == 0o640


@pytest.mark.parametrize("call", ["folder", "file", "fchmod"])
def test_an_error_means_that_nothing_changed(call, failing, old):
    before = old.read_bytes()
    assert "Input/output error" in failing(call, errno.EIO, "-c", SAVE, old).stderr
    assert old.read_bytes() == before and list(old.parent.iterdir()) == [old]


@root
def test_root_keeps_the_owner(old):
    os.chown(old, 1234, 1234)
    nearhop.Index(3).save(old)
    assert access(old) == (1234, 1234, 0o640) and nearhop.Index.load(old).dim == 3


@root
@pytest.mark.parametrize(("groups", "expected"), [([1234], (99, 1234, 0o640)), ([], (99, 99, 0o600))])
def test_another_user_s_save_lets_no_new_group_read(groups, expected, old):
    os.chown(old, 1234, 1234)
    old.parent.chmod(0o777)
    # The folders above are root's alone.
    become = f"import os; os.chroot({str(old.parent)!r}); os.setgroups({groups}); os.setgid(99); os.setuid(99)"
    subprocess.run(
        [sys.executable, "-c", f"import numpy, nearhop; {become}; nearhop.Index(2).save('/index')"], check=True
    )
    assert access(old) == expected


def test_a_file_that_is_a_mount_gets_advice(old, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    inside = tmp_path / "inside"
    inside.touch()
    script = 'mount --bind "$1" "$2" && "$3" -c "$4" "$2"'
    arguments = ["unshare", "-rm", "sh", "-c", script, "sh", old, inside, sys.executable, SAVE]
    assert "mount the folder that holds it" in subprocess.run(arguments, capture_output=True, text=True).stderr
    assert len(nearhop.Index.load(old)) == 0 and sorted(tmp_path.iterdir()) == [old, inside]
