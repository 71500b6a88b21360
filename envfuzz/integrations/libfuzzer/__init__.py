"""Fuzzing `LLVMFuzzerTestOneInput`, with libFuzzer's conventions."""
