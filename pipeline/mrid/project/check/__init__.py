"""`mrid check`: whether a run can finish, and a rehearsal on a few patients for its time and memory."""
