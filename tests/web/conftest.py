import shutil
import subprocess
import tarfile

import pytest

from emoanim import assets, cli
from tests.conftest import ROOT
from tests.helpers.browsers import MODULES, example_site, needs


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The examples, with the package as `npm pack` makes it and the files that its page names."""
    needs(MODULES.exists() and shutil.which("npm"), "`make readers`")
    with example_site(tmp_path_factory.mktemp("site")) as site:
        command = "npm", "pack", "--silent", "--offline", ROOT / "emoanim/web"
        packed = subprocess.check_output(command, cwd=site.folder, text=True).strip()
        with tarfile.open(site.folder / packed) as archive:
            archive.extractall(site.folder, filter="data")
        (site.folder / "package").rename(site.folder / "node_modules/emoanim")
        for path in assets.HEAD, assets.EXAMPLE_SPEECH:
            shutil.copy(path, site.folder)
        assert cli.main(["export", "default", "--frames=2", f"-o{site.folder / 'face.onnx'}"]) == 0
        yield site
