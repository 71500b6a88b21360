"""From a patch to a fault: inspecting a replay, unwinding, bucketing, describing, minimising."""
