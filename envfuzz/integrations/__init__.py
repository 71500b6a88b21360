"""Campaigns in the terms of other tools: libFuzzer and Dask."""
