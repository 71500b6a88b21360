"""The parts of `instrument`, whose files run without env-fuzz."""
