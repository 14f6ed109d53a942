"""HTTP: thin routes over the engine."""
