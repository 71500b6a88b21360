"""The language of `envfuzz-rewrite`: matches and patches, in the forms of e9tool."""
