"""Instrumented copies of programs and libraries, which run without env-fuzz."""
