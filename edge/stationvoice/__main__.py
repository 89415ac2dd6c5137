from stationvoice.cli.main import main

raise SystemExit(main())
