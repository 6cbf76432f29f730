from tkcast_pipelines.cli.main import main

raise SystemExit(main())
