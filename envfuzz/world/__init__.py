"""The world of each recorded process: what the model knows of its files, streams and inputs."""
