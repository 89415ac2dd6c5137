from stationvoice.cli import main

raise SystemExit(main())
