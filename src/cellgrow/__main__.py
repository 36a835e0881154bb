import sys

from cellgrow.cli import main

sys.exit(main())
