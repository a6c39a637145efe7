import sys

from emoanim.cli import main

sys.exit(main())
