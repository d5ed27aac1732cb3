/* Ends the process in time after SIGTERM, whatever its other threads wait for. */
#pragma once

/* As the manuals state it. It is within the 30 s that Kubernetes grants. */
#define STOP_DEADLINE_S 25

/* SIGTERM must be blocked. Starts a thread, without capabilities, that may exit with `status`. */
int stop_deadline_watch(int status);
/* For whoever reads a SIGTERM, after which the thread cannot see it. */
void stop_deadline_start(void);
/* Only clean-up is left, such as the removal of probes: to cut that short is no failure. */
void stop_deadline_settle(int status);
