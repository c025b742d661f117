"""Works out the settings. Options beat variables, which beat config.toml, which beats the remembered model."""
