import sys

from kinetwin.cli import main

sys.exit(main())
