import contextlib
import re

from tests.conftest import start


@contextlib.contextmanager
def serving(*flags, **environment):
    """Yields the process, whose `url` is set, once it says that it is ready."""
    process, printed = start("serve", "--port", 0, *flags, **environment), ""
    try:
        while not (ready := re.search(r"ready at (\S+)", printed)):
            line = process.stdout.readline()
            assert line, printed
            printed += line
        process.url = ready[1]
        yield process
    finally:
        process.kill()
        process.printed = process.communicate()[0]
    assert "Traceback" not in process.printed, process.printed
