/* Priorities, policies and affinity. They are remembered, but do not change the schedule. */
#pragma once

void policy_start(void);
